// The benchmarks' input vectors, as functions of the global index.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/portable.hpp"

namespace gpumuster {

enum class Values : std::uint8_t {
  uniform,   ///< Uniform in (-1, 1), every mantissa bit random at every magnitude.
  wide,      ///< Every exponent of the type, subnormals included, equally often.
  counting,  ///< ±1 and ±2, which add up without rounding in any order, even as floats.
};

/// The finaliser of SplitMix64.
GPUMUSTER_PORTABLE std::uint64_t scramble(std::uint64_t word) {
  word = (word ^ (word >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  word = (word ^ (word >> 27U)) * 0x94D049BB133111EBULL;
  return word ^ (word >> 31U);
}

/// An endless vector: one block of random values, repeated with a random sign on each repeat.
/// The repeats let the host find the exact sum of 2^32 elements in milliseconds. The block's
/// length is a prime, so that a wrong address bit still lands on another value.
struct Input {
  static constexpr Index period = 1'048'573;

  Values values = Values::uniform;
  std::uint32_t seed = 0;

  template <class T>
  [[nodiscard]] GPUMUSTER_PORTABLE T at(Index index) const {
    return static_cast<T>(sign_of_repeat(index / period)) * in_block<T>(index % period);
  }

  [[nodiscard]] GPUMUSTER_PORTABLE int sign_of_repeat(Index repeat) const {
    return (random_word(period + repeat) & 1U) != 0 ? -1 : 1;
  }

  template <class T>
  [[nodiscard]] GPUMUSTER_PORTABLE T in_block(Index position) const {
    using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
    constexpr unsigned mantissa_bits = std::numeric_limits<T>::digits - 1;
    constexpr Bits exponent_of_one = std::numeric_limits<T>::max_exponent - 1;
    constexpr Bits sign_mask = Bits{1} << (8 * sizeof(T) - 1);
    constexpr Bits mantissa_mask = (Bits{1} << mantissa_bits) - 1;

    const std::uint64_t word = random_word(position);
    const std::uint64_t exponent_word = scramble(word);
    Bits bits = static_cast<Bits>(word) & (sign_mask | mantissa_mask);
    Bits exponent = exponent_of_one - 1;
    if (values == Values::counting) {
      bits &= sign_mask;
      exponent = exponent_of_one + static_cast<Bits>(exponent_word & 1U);
    } else if (values == Values::wide) {
      exponent = static_cast<Bits>(exponent_word % (2 * exponent_of_one + 1));
    } else {
      // Each binade is half as likely as the one above it: go down by the trailing zeros.
      const std::uint64_t bounded = exponent_word | (1ULL << 62U);
      const auto lowest_bit = static_cast<float>(static_cast<std::int64_t>(bounded & -bounded));
      exponent -= (bit_cast<std::uint32_t>(lowest_bit) >> 23U) - 127;
    }
    return bit_cast<T>(static_cast<Bits>(bits | (exponent << mantissa_bits)));
  }

  [[nodiscard]] GPUMUSTER_PORTABLE std::uint64_t random_word(Index counter) const {
    constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15ULL;
    return scramble(scramble(seed + golden_ratio) +
                    static_cast<std::uint64_t>(counter) * golden_ratio);
  }
};

}  // namespace gpumuster
