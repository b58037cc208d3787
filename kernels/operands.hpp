// The operands of the instruction tasks. The host makes them, so that a multiprocessor spends its
// time on the instructions under test, and discards no bit that it has computed.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/portable.hpp"

namespace gpumuster::units {

enum class Format : std::uint8_t { f64, f32, f16, bf16, e4m3, e5m2, integer };
constexpr int formats = 7;

enum class Range : std::uint8_t {
  /// Every exponent and both signs, with zeros, subnormals, infinities and NaN.
  whole,
  /// So near to 1 that sums round and cancel. In a long sum one NaN would hide all other terms.
  moderate,
};

struct Encoding {
  unsigned exponent_bits;
  unsigned mantissa_bits;

  [[nodiscard]] GPUMUSTER_PORTABLE constexpr unsigned bits() const {
    return 1 + exponent_bits + mantissa_bits;
  }
};

/// Integers borrow that of f32, whose special values are runs of ones and of zeros.
GPUMUSTER_PORTABLE constexpr Encoding encoding_of(Format format) {
  constexpr Encoding all[formats]{{11, 52}, {8, 23}, {5, 10}, {8, 7}, {4, 3}, {5, 2}, {8, 23}};
  return all[static_cast<int>(format)];
}

/// The bits of a word that belong to mantissas. Of a double it is the low word.
GPUMUSTER_PORTABLE constexpr std::uint32_t mantissa_mask(Format format) {
  const Encoding encoding = encoding_of(format);
  std::uint64_t mask = 0;
  for (unsigned first = 0; first < 32; first += encoding.bits()) {
    mask |= ((std::uint64_t{1} << encoding.mantissa_bits) - 1) << first;
  }
  return static_cast<std::uint32_t>(mask);
}

/// A block's threads read 16 bytes each, from any of 2^14 places in a section.
constexpr unsigned place_bits = 14;
constexpr int section_words = 4 * ((1 << place_bits) + 1024);

GPUMUSTER_PORTABLE constexpr int section_start(Format format, Range range) {
  return (2 * static_cast<int>(format) + static_cast<int>(range)) * section_words;
}

/// A section for each format and range. Short values are packed into words.
const std::vector<std::uint32_t>& operand_table();

}  // namespace gpumuster::units
