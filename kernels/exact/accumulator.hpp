// A fixed-point number wide enough to hold any sum of doubles, or of their products, exactly.
#pragma once

#include <cstdint>

#include "kernels/portable.hpp"

namespace gpumuster::exact {

/// Base-2^32 digits, each in a signed 64-bit word, so that a word takes 2^31 additions before
/// it needs a carry. Two accumulators add word by word, in any order: by atomics on a GPU, by
/// MPI_SUM between ranks.
struct Accumulator {
  static constexpr int digit_bits = 32;
  static constexpr std::int64_t digit_mask = 0xFFFFFFFF;
  /// Below the product of two subnormals, 2^-2148.
  static constexpr int lowest_exponent = -2176;
  /// Up to 2^64 times the product of the largest doubles.
  static constexpr int digit_count = 135;
  /// After the digits come counts of the terms that are no real numbers.
  static constexpr int positive_infinities = digit_count;
  static constexpr int negative_infinities = digit_count + 1;
  static constexpr int not_numbers = digit_count + 2;
  static constexpr int word_count = digit_count + 3;

  std::int64_t words[word_count];

  /// The sink of `deposit` for a single thread.
  GPUMUSTER_PORTABLE void operator()(int word, std::int64_t amount) { words[word] += amount; }

  /// Word `word` of an equal number in which each digit has passed its carry on once, which
  /// makes room for 2^30 more additions. All words can be worked out at the same time.
  [[nodiscard]] GPUMUSTER_PORTABLE std::int64_t carried(int word) const {
    if (word >= digit_count) {
      return words[word];
    }
    const std::int64_t kept = word == digit_count - 1 ? words[word] : words[word] & digit_mask;
    return word == 0 ? kept : kept + (words[word - 1] >> digit_bits);
  }
};

/// Adds `times` copies of `other`, for |times| < 2^30, and leaves the digits carried.
void add(Accumulator& total, const Accumulator& other, std::int64_t times = 1);

/// The nearest double, ties to even; NaN and infinities as IEEE 754 addition gives them.
double rounded(const Accumulator& total);

/// Whether both hold the same real number and the same kinds of non-finite terms.
bool same_value(const Accumulator& left, const Accumulator& right);

namespace detail {

__extension__ using Wide = unsigned __int128;

/// A double as ±mantissa × 2^exponent.
struct Parts {
  std::uint64_t mantissa;
  int exponent;
  bool negative;
  bool finite;
};

GPUMUSTER_PORTABLE Parts split(double value) {
  constexpr std::uint64_t hidden_bit = 1ULL << 52U;
  const auto bits = bit_cast<std::uint64_t>(value);
  const int biased = static_cast<int>((bits >> 52U) & 0x7FFU);
  const std::uint64_t fraction = bits & (hidden_bit - 1);
  return {biased == 0 ? fraction : fraction | hidden_bit, (biased == 0 ? 1 : biased) - 1075,
          (bits >> 63U) != 0, biased != 0x7FF};
}

template <int Digits, class Mantissa, class Sink>
GPUMUSTER_PORTABLE void deposit_digits(Mantissa mantissa, int exponent, bool negative, Sink& sink) {
  const int position = exponent - Accumulator::lowest_exponent;
  const int shift = position % Accumulator::digit_bits;
  auto digit = static_cast<std::uint32_t>(mantissa << shift);
  mantissa >>= Accumulator::digit_bits - shift;
  GPUMUSTER_UNROLL
  for (int i = 0; i < Digits; ++i) {
    if (digit != 0) {
      sink(position / Accumulator::digit_bits + i, negative ? -std::int64_t{digit} : digit);
    }
    digit = static_cast<std::uint32_t>(mantissa);
    mantissa >>= Accumulator::digit_bits;
  }
}

GPUMUSTER_PORTABLE int counter_of(double not_finite) {
  if (not_finite > 0) {
    return Accumulator::positive_infinities;
  }
  return not_finite < 0 ? Accumulator::negative_infinities : Accumulator::not_numbers;
}

}  // namespace detail

/// Adds `value` to an accumulator through `sink(word, amount)`, with |amount| < 2^32.
template <class Sink>
GPUMUSTER_PORTABLE void deposit(double value, Sink& sink) {
  const detail::Parts parts = detail::split(value);
  if (parts.finite) {
    detail::deposit_digits<3>(parts.mantissa, parts.exponent, parts.negative, sink);
  } else {
    sink(detail::counter_of(value), 1);
  }
}

/// Adds x × y, multiplied as integers, so that it can neither overflow nor underflow.
template <class Sink>
GPUMUSTER_PORTABLE void deposit_product(double x, double y, Sink& sink) {
  const detail::Parts left = detail::split(x);
  const detail::Parts right = detail::split(y);
  if (left.finite && right.finite) {
    detail::deposit_digits<5>(detail::Wide{left.mantissa} * right.mantissa,
                              left.exponent + right.exponent, left.negative != right.negative,
                              sink);
  } else {
    sink(detail::counter_of(x * y), 1);
  }
}

}  // namespace gpumuster::exact
