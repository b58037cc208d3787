// Cuts numbers or products into an accumulator's digits. A sink takes them with `add(digits)`, and
// takes the word for an infinity or a NaN with `mark(word)`. A GPU is fast at this only without a
// branch for each value, so infinities and NaNs are looked for once in a batch.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/exact/accumulator.hpp"
#include "kernels/portable.hpp"

namespace gpumuster::exact {
namespace detail {

/// A finite float or double as ±mantissa × 2^exponent.
template <class T>
struct Parts {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

  Bits mantissa;
  int exponent;
  bool negative;
};

template <class T>
GPUMUSTER_PORTABLE Parts<T> split(T value) {
  using Bits = typename Parts<T>::Bits;
  constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
  constexpr int bias = std::numeric_limits<T>::max_exponent - 1;
  constexpr Bits hidden_bit = Bits{1} << fraction_bits;
  const auto bits = bit_cast<Bits>(value);
  const int biased = static_cast<int>(bits >> fraction_bits) & (2 * bias + 1);
  const int at_least_one = biased > 1 ? biased : 1;
  // What is left of the exponent is the hidden bit, or nothing in a subnormal.
  const Bits mantissa = (bits & ~Bits{0} >> 1U) - static_cast<Bits>(at_least_one - 1) * hidden_bit;
  return {mantissa, at_least_one - bias - fraction_bits, (bits >> (8 * sizeof(T) - 1)) != 0};
}

template <class Mantissa, class Sink>
GPUMUSTER_PORTABLE void deposit_digits(Mantissa mantissa, int exponent, bool negative, Sink& sink) {
  constexpr int limbs = 8 * sizeof(Mantissa) / Accumulator::digit_bits;
  const auto position = static_cast<unsigned>(exponent - Accumulator::lowest_exponent);
  const unsigned shift = position % Accumulator::digit_bits;
  Digits<limbs + 1> term{static_cast<int>(position / Accumulator::digit_bits), negative, {}};
  std::uint64_t below = 0;
  GPUMUSTER_UNROLL
  for (int i = 0; i <= limbs; ++i) {
    const std::uint64_t limb =
        i < limbs ? static_cast<std::uint32_t>(mantissa >> (32 * (i % limbs))) : 0;
    term.values[i] = static_cast<std::uint32_t>(((limb << 32U | below) << shift) >> 32U);
    below = limb;
  }
  sink.add(term);
}

/// Whether all are finite: zero times anything else is a NaN.
template <class T, int N>
GPUMUSTER_PORTABLE bool all_finite(const T (&values)[N]) {
  T zero = 0;
  GPUMUSTER_UNROLL
  for (int i = 0; i < N; ++i) {
    zero += T{0} * values[i];
  }
  return zero == 0;
}

template <class T>
GPUMUSTER_PORTABLE bool is_finite(T value) {
  return T{0} * value == 0;
}

template <class T>
GPUMUSTER_PORTABLE int word_of(T not_finite) {
  if (not_finite > 0) {
    return Accumulator::positive_infinities;
  }
  return not_finite < 0 ? Accumulator::negative_infinities : Accumulator::not_numbers;
}

}  // namespace detail

template <class T, class Sink>
GPUMUSTER_PORTABLE void deposit_finite(T value, Sink& sink) {
  const auto parts = detail::split(value);
  detail::deposit_digits(parts.mantissa, parts.exponent, parts.negative, sink);
}

/// Adds x × y, multiplied as integers, so that it can neither overflow nor underflow.
template <class Sink>
GPUMUSTER_PORTABLE void deposit_finite_product(double x, double y, Sink& sink) {
  __extension__ using Wide = unsigned __int128;
  const auto left = detail::split(x);
  const auto right = detail::split(y);
  detail::deposit_digits(Wide{left.mantissa} * right.mantissa, left.exponent + right.exponent,
                         left.negative != right.negative, sink);
}

template <class Sink>
GPUMUSTER_PORTABLE void deposit_finite_product(float x, float y, Sink& sink) {
  const auto left = detail::split(x);
  const auto right = detail::split(y);
  detail::deposit_digits(std::uint64_t{left.mantissa} * right.mantissa,
                         left.exponent + right.exponent, left.negative != right.negative, sink);
}

/// It may set values to zero.
template <class T, int N, class Sink>
GPUMUSTER_PORTABLE void deposit(T (&values)[N], Sink& sink) {
  if (!detail::all_finite(values)) {
    GPUMUSTER_UNROLL
    for (T& value : values) {
      if (!detail::is_finite(value)) {
        sink.mark(detail::word_of(value));
        value = 0;
      }
    }
  }
  GPUMUSTER_UNROLL
  for (const T value : values) {
    deposit_finite(value, sink);
  }
}

/// It may set factors to zero.
template <class T, int N, class Sink>
GPUMUSTER_PORTABLE void deposit_products(T (&x)[N], T (&y)[N], Sink& sink) {
  if (!detail::all_finite(x) || !detail::all_finite(y)) {
    GPUMUSTER_UNROLL
    for (int i = 0; i < N; ++i) {
      if (!detail::is_finite(x[i]) || !detail::is_finite(y[i])) {
        sink.mark(detail::word_of(x[i] * y[i]));
        x[i] = y[i] = 0;
      }
    }
  }
  GPUMUSTER_UNROLL
  for (int i = 0; i < N; ++i) {
    deposit_finite_product(x[i], y[i], sink);
  }
}

}  // namespace gpumuster::exact
