#include "src/site/site_file.hpp"

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <numeric>
#include <set>

#include "src/base/errors.hpp"
#include "src/launch/host_list.hpp"
#include "src/rules/rules.hpp"

namespace gpumuster {
namespace {

using Words = std::set<std::string>;
using Texts = std::vector<std::string>;

constexpr std::size_t most_bytes = 1 << 20;
constexpr std::size_t most_nodes = 1 << 20;
constexpr const char* spaces = " \t\r\n";

std::size_t edits_between(std::string_view word, std::string_view other) {
  std::vector<std::size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : word.substr(0, 100)) {
    std::size_t diagonal = row[0]++;
    for (std::size_t place = 1; place < row.size(); ++place) {
      // Twice the cost for a change, so that a word's mere start is near to it.
      const std::size_t changed = diagonal + (std::tolower(letter) == other[place - 1] ? 0 : 2);
      diagonal = row[place];
      row[place] = std::min({changed, row[place] + 1, row[place - 1] + 1});
    }
  }
  return row.back();
}

void check_among(std::string_view word, const Words& known, const std::string& what) {
  if (!known.contains(std::string(word))) {
    refuse("'{}' is no {}; the nearest is '{}'", word, what,
           *std::ranges::min_element(known, {}, [&](const std::string& other) {
             return static_cast<double>(edits_between(word, other)) /
                    static_cast<double>(word.size() + other.size());
           }));
  }
}

/// Empty unless it is a text.
std::string text_in(const toml::node* value) {
  const std::string text = value == nullptr ? "" : value->value_or(std::string());
  const std::size_t first = text.find_first_not_of(spaces);
  return first == std::string::npos ? ""
                                    : text.substr(first, text.find_last_not_of(spaces) + 1 - first);
}

/// The value itself, or those in it if it is a list.
std::vector<const toml::node*> items_of(const toml::node& value) {
  std::vector<const toml::node*> items;
  if (const toml::array* const list = value.as_array()) {
    std::ranges::transform(*list, std::back_inserter(items), [](auto& item) { return &item; });
    return items;
  }
  return {&value};
}

/// Empty unless it is a text or a list of them.
Texts texts_in(const toml::node& value) {
  Texts texts;
  std::ranges::transform(items_of(value), std::back_inserter(texts), text_in);
  return std::ranges::any_of(texts, std::ranges::empty) ? Texts() : texts;
}

/// With one comma wherever there were spaces or commas.
std::string host_list_in(const toml::node& value) {
  std::string list = fmt::format(",{},", fmt::join(texts_in(value), ","));
  std::ranges::replace_if(list, [](unsigned char each) { return std::isspace(each) != 0; }, ',');
  const auto repeats = std::ranges::unique(list, [](char a, char b) { return a == ',' && b == a; });
  list.erase(repeats.begin(), repeats.end());
  return list.size() < 2 ? "" : list.substr(1, list.size() - 2);
}

class SiteReader {
 public:
  explicit SiteReader(const toml::table& document) {
    for (const auto& [name, value] : document) {
      check_among(name.str(), {"expect", "waive"}, "table of a site file");
      int number = 0;
      for (const toml::node* const item : items_of(value)) {
        if (!item->is_table()) {
          refuse("write {0} as a line [[{0}]], with its keys below it", name.str());
        }
        where_ = fmt::format("[[{}]] number {}", name.str(), ++number);
        name == "expect" ? add_clauses(*item->as_table()) : add_waiver(*item->as_table());
      }
    }
  }

  [[nodiscard]] const Site& site() const { return site_; }

 private:
  Texts nodes_of(const toml::table& table) {
    if (!table.contains("nodes")) {
      return {"*"};
    }
    const std::string list = host_list_in(*table.get("nodes"));
    const auto is_plain = [](unsigned char each) {
      return std::isalnum(each) != 0 ||
             std::string_view("_.*?-[],").find(each) != std::string::npos;
    };
    if (list.empty() || !std::ranges::all_of(list, is_plain)) {
      refuse(R"(nodes in {} must be a host list in quotes, such as "n[1-4,7]" or "n*")", where_);
    }
    Texts names = expand_host_list(list);
    named_ += names.size();
    if (named_ > most_nodes) {
      refuse("it names over {} nodes; use a pattern, such as 'n*'", most_nodes);
    }
    return names;
  }

  void add_clauses(const toml::table& table) {
    Words keys{"nodes"};
    for (const auto& [key, rule] : rules().clauses) {
      keys.insert(key);
    }
    const Texts nodes = nodes_of(table);
    for (const auto& [key, value] : table) {
      check_among(key.str(), keys, "key of [[expect]]");
      if (key != "nodes") {
        site_.expectations.push_back(clause_of(std::string(key.str()), value, nodes));
      }
    }
  }

  [[nodiscard]] Expected clause_of(const std::string& key, const toml::node& value,
                                   const Texts& nodes) const {
    const std::string& type = rules().clauses.at(key).type;
    if (type == "pattern") {
      if (texts_in(value).empty()) {
        refuse(R"({} in {} must be text in quotes, such as "580.*")", key, where_);
      }
      return {key, nodes, texts_in(value)};
    }
    const double number = value.is_number() ? value.value_or(0.0) : 0;
    const bool is_sound = number > 0 && number < 1e9;
    if (!is_sound || (type == "count" && number != std::floor(number))) {
      refuse("{} in {} must be a {} above 0 without quotes, such as {}", key, where_, type,
             type == "count" ? 8 : 400);
    }
    return {key, nodes, {}, number};
  }

  void add_waiver(const toml::table& table) {
    for (const auto& [key, value] : table) {
      check_among(key.str(), {"nodes", "cause", "until", "reason"}, "key of [[waive]]");
    }
    for (const char* key : {"cause", "reason"}) {
      if (text_in(table.get(key)).empty()) {
        refuse("{} needs a {}, as text in quotes", where_, key);
      }
    }
    Words causes;
    for (const auto& [code, rule] : rules().causes) {
      causes.insert(rule.cause);
    }
    const std::string cause = text_in(table.get("cause"));
    check_among(cause, causes, "cause of a finding");
    site_.waivers.push_back(
        {cause, nodes_of(table), last_day_of(table), text_in(table.get("reason"))});
  }

  [[nodiscard]] std::string last_day_of(const toml::table& table) const {
    std::optional<toml::date> day = table["until"].value<toml::date>();
    if (const auto moment = table["until"].value<toml::date_time>()) {
      day = moment->date;
    } else if (const std::string text = text_in(table.get("until")); !text.empty()) {
      try {
        day = toml::parse("day = " + text)["day"].value<toml::date>();
      } catch (const toml::parse_error&) {
        day.reset();
      }
    }
    if (!day) {
      refuse("{} needs its last day, such as until = 2030-03-01", where_);
    }
    return fmt::format("{:04}-{:02}-{:02}", day->year, day->month, day->day);
  }

  Site site_;
  std::string where_;
  std::size_t named_ = 0;
};

}  // namespace

Site read_site(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(most_bytes + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) {
    refuse("cannot read the site file {}: {}; correct --site or GPUMUSTER_SITE", path.string(),
           std::strerror(errno));
  }
  text.resize(file.gcount());
  try {
    if (text.size() > most_bytes) {
      refuse("it has over 1 MiB; name nodes in ranges, such as n[1-32]");
    }
    return SiteReader(toml::parse(text)).site();
  } catch (const toml::parse_error& error) {
    refuse("{} is not TOML ({}, at line {}); save it as UTF-8, with text in straight quotes",
           path.string(), error.description(), error.source().begin.line);
  } catch (const UsageError& error) {
    refuse("{}: {}", path.string(), error.what());
  }
}

}  // namespace gpumuster
