// A reference for the exact sum that shares no method with it: one counter for each power of two,
// long multiplication, and the C library's rounding of a hexadecimal numeral.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

namespace gpumuster {

class BigNumber {
 public:
  void add_product(double x, double y) {
    if (!std::isfinite(x) || !std::isfinite(y)) {
      not_finite_ += x * y;
      return;
    }
    int x_exponent = 0;
    int y_exponent = 0;
    const auto left = static_cast<std::int64_t>(std::ldexp(std::frexp(x, &x_exponent), 53));
    const auto right = static_cast<std::int64_t>(std::ldexp(std::frexp(y, &y_exponent), 53));
    for (int bit = 0; bit < 53; ++bit) {
      if ((std::abs(right) >> bit & 1) != 0) {
        counts_.at(x_exponent + y_exponent - 106 + bit - lowest) += right < 0 ? -left : left;
      }
    }
  }

  [[nodiscard]] double rounded() const {
    if (not_finite_ != 0) {
      return not_finite_;
    }
    for (const int sign : {1, -1}) {
      std::string numeral(counts_.size() / 4, '0');
      Wide carry = 0;
      for (std::size_t bit = 0; bit < counts_.size(); bit += 4) {
        carry += sign * (counts_[bit] + 2 * counts_[bit + 1] + 4 * counts_[bit + 2] +
                         8 * counts_[bit + 3]);
        numeral[numeral.size() - 1 - bit / 4] = "0123456789abcdef"[carry & 15];
        carry >>= 4;
      }
      if (carry == 0) {
        return sign * std::strtod(("0x" + numeral + "p" + std::to_string(lowest)).c_str(), nullptr);
      }
    }
    std::abort();
  }

 private:
  __extension__ using Wide = __int128;
  static constexpr int lowest = -2400;

  std::vector<Wide> counts_ = std::vector<Wide>(4800);
  double not_finite_ = 0;
};

}  // namespace gpumuster
