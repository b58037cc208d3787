// A fixed-point number wide enough to hold any sum of doubles, or of their products, exactly.
#pragma once

#include <cstdint>

#include "kernels/portable.hpp"

namespace gpumuster::exact {

/// One term of a sum, as the digits of an `Accumulator` from number `first` up. The last is small.
template <int N>
struct Digits {
  unsigned first;
  /// 1 for minus, and else 0.
  std::uint32_t sign;
  std::uint32_t values[N];
};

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
  /// After the digits come words that are not zero if any term was no real number.
  static constexpr int positive_infinities = digit_count;
  static constexpr int negative_infinities = digit_count + 1;
  static constexpr int not_numbers = digit_count + 2;
  static constexpr int word_count = digit_count + 3;

  std::int64_t words[word_count];

  // These two make it the sink of `deposit` for a single thread.
  template <int N, int Count>
  GPUMUSTER_PORTABLE void add(const Digits<N> (&terms)[Count]) {
    for (const Digits<N>& term : terms) {
      for (int i = 0; i < N; ++i) {
        const std::int64_t digit = term.values[i];
        words[term.first + i] += term.sign != 0 ? -digit : digit;
      }
    }
  }
  GPUMUSTER_PORTABLE void mark(int word) { words[word] = 1; }
};

/// Adds `times` copies of `other`, for |times| < 2^30, and leaves the digits carried.
void add(Accumulator& total, const Accumulator& other, std::int64_t times = 1);

/// The nearest double, ties to even; NaN and infinities as IEEE 754 addition gives them.
double rounded(const Accumulator& total);

/// Whether both hold the same real number and the same kinds of non-finite terms.
bool same_value(const Accumulator& left, const Accumulator& right);

}  // namespace gpumuster::exact
