#include "src/cli/count.hpp"

#include <cmath>
#include <cstdlib>
#include <regex>

#include "src/base/errors.hpp"

namespace gpumuster {
namespace {

/// The program never sets a locale, so the decimal mark is a point.
long double number_in(const std::ssub_match& digits) {
  return std::strtold(digits.str().c_str(), nullptr);
}

long double multiplier(const std::string& suffix) {
  if (suffix.empty()) {
    return 1;
  }
  const auto steps =
      static_cast<int>(std::string("KMGT").find(static_cast<char>(std::toupper(suffix[0])))) + 1;
  return std::pow(suffix.size() == 2 ? 1024.0L : 1000.0L, steps);
}

}  // namespace

Index parse_count(const std::string& text) {
  constexpr std::size_t longest = 64;
  const std::regex form(
      R"(\s*([+-]?)(?:(\d+)(?:\^|\*\*)(\d+)|((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?) ?([kmgt]i?)?)\s*)",
      std::regex::icase);
  std::smatch match;
  if (text.size() > longest || !std::regex_match(text, match, form)) {
    refuse("--elements: '{}' is not a count of elements; write it as 1000000, 1e6, 2^20 or 1Mi",
           text.substr(0, longest));
  }
  const long double value = match[2].matched ? std::pow(number_in(match[2]), number_in(match[3]))
                                             : number_in(match[4]) * multiplier(match[5]);
  if (match[1] == "-") {
    refuse("--elements: {} is negative; give 0 or more", text);
  }
  if (value > most_elements) {
    refuse("--elements: {} is over the limit of 2^38 for each rank", text);
  }
  if (std::abs(value - std::round(value)) > 1e-15L * value) {
    refuse("--elements: {} is not a whole number", text);
  }
  // "1,000,000" arrives here as 1, 000 and 000.
  if (const std::string digits = match[4];
      digits.size() > 1 && digits[0] == '0' && std::isdigit(digits[1]) != 0) {
    refuse(
        "--elements: '{}' looks like part of a number with separators, but commas separate sizes; "
        "write 1000000 or 1e6",
        text);
  }
  return std::llround(value);
}

}  // namespace gpumuster
