#include "src/launch/host_list.hpp"

#include <algorithm>
#include <charconv>

#include "src/base/errors.hpp"

namespace gpumuster {
namespace {

using Names = std::vector<std::string>;

/// Slurm's own limit on the nodes of a cluster is far lower.
constexpr std::size_t most_names = 1 << 20;

/// Removes the text before the first of those characters, and gives it.
std::string_view take_until(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_of(characters));
  text.remove_prefix(taken.size());
  return taken;
}

bool take(std::string_view& text, char character) {
  const bool is_there = text.starts_with(character);
  text.remove_prefix(is_there ? 1 : 0);
  return is_there;
}

class Reader {
 public:
  explicit Reader(std::string_view list) : list_(list), rest_(list) {}

  Names all() {
    Names names;
    do {
      std::ranges::move(pattern(), std::back_inserter(names));
    } while (take(rest_, ','));
    return names;
  }

 private:
  void require(bool holds) const {
    if (!holds) {
      refuse("'{}' is not a list of hosts, such as n[1-4,7]", list_);
    }
  }

  Names pattern() {
    Names names{std::string(take_until(rest_, "[,"))};
    while (take(rest_, '[')) {
      const Names numbers = ranges();
      const std::string_view after = take_until(rest_, "[,");
      require(names.size() * numbers.size() <= most_names);
      Names longer;
      for (const std::string& name : names) {
        for (const std::string& number : numbers) {
          longer.push_back(fmt::format("{}{}{}", name, number, after));
        }
      }
      names = std::move(longer);
    }
    require(!names.front().empty());
    return names;
  }

  Names ranges() {
    Names numbers;
    do {
      const std::string_view digits = take_until(rest_, "-,]");
      const std::size_t first = number(digits);
      const std::size_t last = take(rest_, '-') ? number(take_until(rest_, ",]")) : first;
      require(first <= last && last - first < most_names);
      for (std::size_t step = 0; step <= last - first; ++step) {
        numbers.push_back(fmt::format("{:0{}}", first + step, digits.size()));
      }
    } while (take(rest_, ','));
    require(take(rest_, ']'));
    return numbers;
  }

  [[nodiscard]] std::size_t number(std::string_view digits) const {
    std::size_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    require(error == std::errc() && end == digits.end());
    return value;
  }

  std::string_view list_;
  std::string_view rest_;
};

}  // namespace

Names expand_host_list(std::string_view list) { return Reader(list).all(); }

}  // namespace gpumuster
