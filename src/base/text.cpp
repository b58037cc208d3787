#include "src/base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace gpumuster {

std::string count_text(std::int64_t count) {
  const auto bits = static_cast<std::uint64_t>(count);
  return count >= 1024 && std::has_single_bit(bits) ? fmt::format("2^{}", std::countr_zero(bits))
                                                    : std::to_string(count);
}

std::string seconds_text(double seconds) {
  if (std::isnan(seconds)) {
    return "-";
  }
  if (seconds < 1e-3) {
    return fmt::format("{:.2f} us", seconds * 1e6);
  }
  return seconds < 1 ? fmt::format("{:.3f} ms", seconds * 1e3) : fmt::format("{:.3f} s", seconds);
}

std::string bytes_text(double bytes) {
  constexpr double mebibyte = 1 << 20;
  if (bytes < mebibyte) {
    return fmt::format("{:.0f} KiB", bytes / 1024);
  }
  return bytes < 1024 * mebibyte ? fmt::format("{:.1f} MiB", bytes / mebibyte)
                                 : fmt::format("{:.1f} GiB", bytes / mebibyte / 1024);
}

std::string ranges_text(const std::vector<int>& numbers) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) {
      ++last;
    }
    text += fmt::format("{}{}", first == 0 ? "" : ",", numbers[first]);
    if (last > first) {
      text += fmt::format("-{}", numbers[last]);
    }
  }
  return text;
}

std::string variant_text(std::string variant) {
  constexpr std::string_view stored = "products";
  const std::size_t place = variant.find(stored);
  return place == std::string::npos ? variant : variant.replace(place, stored.size(), "GEMM");
}

std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return text;
}

std::string table_text(const std::vector<std::vector<std::string>>& rows,
                       const std::string& alignment) {
  std::vector<std::size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths.at(column) = std::max(widths.at(column), row[column].size());
    }
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      text += alignment[column] == 'r'
                  ? fmt::format("{:>{}}  ", printable(row[column]), widths[column])
                  : fmt::format("{:<{}}  ", printable(row[column]), widths[column]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace gpumuster
