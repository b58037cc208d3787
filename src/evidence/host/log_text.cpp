#include "src/evidence/host/log_text.hpp"

#include <algorithm>
#include <cctype>
#include <regex>
#include <utility>

namespace gpumuster {
namespace {

constexpr std::size_t longest_log_line = 4096;
/// Enough to show the order, and regular expressions are slow.
constexpr int most_stamps = 2000;
constexpr char escape = '\x1b';

std::string_view without_domain(std::string_view name) { return name.substr(0, name.find('.')); }

/// From "Dec 29 10:00:00 n2 kernel: ...". Empty for a line of another form.
std::string_view host_in(std::string_view line) {
  const std::size_t end = line.find(" kernel: ");
  const std::size_t start =
      end == std::string_view::npos || end == 0 ? 0 : line.rfind(' ', end - 1);
  if (start == 0 || start == std::string_view::npos) {
    return "";
  }
  const std::string_view time = line.substr(0, start).substr(line.rfind(' ', start - 1) + 1);
  const std::string_view host = line.substr(start + 1, end - start - 1);
  const bool follows_a_time = std::ranges::count(time, ':') > 1 && std::isdigit(time.front()) != 0;
  return follows_a_time && without_domain(host) != "localhost" ? host : "";
}

/// Numbers that ascend with the line's time. None if it has no stamp.
std::vector<double> stamp_in(std::string_view line) {
  static const std::string months = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec";
  static const std::regex forms(R"(\d{4}-(\d\d)-(\d\d)T(\d\d):(\d\d):([\d.]+))"
                                "|(" +
                                months +
                                R"() +(\d{1,2}) (\d\d):(\d\d):([\d.]+))"
                                R"(|\[ *(\d+\.\d+)\]|^\d+,\d+,(\d+),)");
  const std::string start(line.substr(0, 64));
  std::vector<double> stamp;
  std::smatch found;
  std::regex_search(start, found, forms);
  for (std::size_t group = 1; group < found.size(); ++group) {
    if (const std::string text = found.str(group); !text.empty()) {
      stamp.push_back(std::isalpha(text.front()) != 0 ? static_cast<double>(months.find(text))
                                                      : std::strtod(text.c_str(), nullptr));
    }
  }
  return stamp;
}

}  // namespace

bool is_plain_text(std::string_view start) {
  // A crash, or a rotation of the file, can leave a stretch of zeros before the first line.
  start.remove_prefix(std::min(start.find_first_not_of('\0'), start.size()));
  start = start.substr(0, 256);
  const auto odd = std::ranges::count_if(start, [](unsigned char byte) {
    return std::iscntrl(byte) != 0 && std::isspace(byte) == 0 && byte != escape;
  });
  return odd < 2;
}

LogText::LogText(std::vector<std::string> host_names) : host_names_(std::move(host_names)) {}

void LogText::take(std::string_view bytes, const std::function<void(std::string_view)>& read) {
  constexpr std::size_t kept_bytes = 1 << 14;
  start_ += bytes.substr(0, kept_bytes - start_.size());
  for (const char character : bytes) {
    if (character == '\n' || character == '\r') {
      if (!line_.empty() && is_own(line_)) {
        note(line_);
        read(line_);
      }
      line_.clear();
      is_in_colour_code_ = false;
    } else if (is_in_colour_code_ || character == escape) {
      is_in_colour_code_ = std::isalpha(static_cast<unsigned char>(character)) == 0;
    } else if (line_.size() < longest_log_line && character != '\0') {
      line_ += character;
    }
  }
}

bool LogText::is_own(std::string_view line) {
  const std::string_view host = without_domain(host_in(line));
  const bool is_own_name = std::ranges::any_of(
      host_names_, [&](const std::string& name) { return without_domain(name) == host; });
  lines_with_a_host_ += host.empty() ? 0 : 1;
  own_lines_with_a_host_ += !host.empty() && is_own_name ? 1 : 0;
  return host.empty() || is_own_name;
}

void LogText::note(std::string_view line) {
  // What the tools print in place of the log.
  for (const char* words : {"dmesg: ", "-- ", "sudo: ", "Hint: ", "No journal files", " "}) {
    lines_ -= line.starts_with(words) ? 1 : 0;
  }
  if (++lines_ <= most_stamps) {
    if (std::vector<double> stamp = stamp_in(line); !stamp.empty()) {
      if (stamp.size() == last_stamp_.size() && stamp != last_stamp_) {
        forward_steps_ += stamp > last_stamp_ ? 1 : -1;
      }
      last_stamp_ = std::move(stamp);
    }
  }
  constexpr std::string_view mention = "Xid(PCI:";
  std::ranges::copy_if(line, std::back_inserter(unspaced_), [](char each) { return each != ' '; });
  xid_mentions_ += unspaced_.find(mention) == std::string::npos ? 0 : 1;
  unspaced_.erase(0, unspaced_.size() - std::min(unspaced_.size(), mention.size() - 1));
}

std::string LogText::why_unfit() const {
  if (!is_plain_text(start_)) {
    return "it is not plain text";
  }
  if (lines_with_a_host_ > 0 && own_lines_with_a_host_ == 0) {
    return "its lines are those of other hosts";
  }
  if (lines_ == 0) {
    return "it is empty; dmesg may need root";
  }
  return forward_steps_ < 0 ? "its newest line comes first; save it in the order of time" : "";
}

std::uint64_t LogText::fingerprint() const {
  return lines_with_a_host_ > 0 ? 0 : std::hash<std::string>()(start_);
}

}  // namespace gpumuster
