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

/// A finite number as ±mantissa × 2^exponent. The sign is 1 for minus, and else 0.
template <class Mantissa>
struct Parts {
  Mantissa mantissa;
  int exponent;
  std::uint32_t sign;
};

constexpr int any_exponent = Accumulator::lowest_exponent;

/// Widely spread values are added only as fast as a GPU's integer units can cut them up, so every
/// operation from here to the sink counts. That is why this works on a double's high word alone.
/// Where no value but zero is under 2^`Lowest`, a zero gets that exponent too.
template <int Lowest = any_exponent, class T>
GPUMUSTER_PORTABLE auto split(T value) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr unsigned low_bits = 8 * sizeof(T) - 32;
  constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
  constexpr int bias = std::numeric_limits<T>::max_exponent - 1;
  constexpr std::uint32_t hidden_bit = 1U << (fraction_bits - low_bits);
  // A subnormal has no hidden bit, and the exponent of the smallest normal number.
  constexpr std::uint32_t least_field = (Lowest + bias > 1 ? Lowest + bias : 1) * hidden_bit;
  const auto bits = bit_cast<Bits>(value);
  const auto high = static_cast<std::uint32_t>(bits >> low_bits);
  const std::uint32_t field = high & (2 * bias + 1) * hidden_bit;
  const Bits top = (high & (hidden_bit - 1)) | (field < hidden_bit ? field : hidden_bit);
  const auto biased = static_cast<int>((field > least_field ? field : least_field) / hidden_bit);
  return Parts<Bits>{top << low_bits | (bits & ((Bits{1} << low_bits) - 1)),
                     biased - bias - fraction_bits, high >> 31U};
}

/// The high word of both, shifted left by `distance` modulo 32.
GPUMUSTER_PORTABLE std::uint32_t shifted(std::uint32_t high, std::uint32_t low, unsigned distance) {
#ifdef __CUDA_ARCH__
  return __funnelshift_l(low, high, distance);
#else
  return static_cast<std::uint32_t>((std::uint64_t{high} << 32U | low) << distance % 32 >> 32U);
#endif
}

template <class Mantissa>
GPUMUSTER_PORTABLE auto digits_of(Parts<Mantissa> parts) {
  constexpr int limbs = 8 * sizeof(Mantissa) / Accumulator::digit_bits;
  const auto position = static_cast<unsigned>(parts.exponent - Accumulator::lowest_exponent);
  Digits<limbs + 1> term{position / Accumulator::digit_bits, parts.sign, {}};
  std::uint32_t below = 0;
  GPUMUSTER_UNROLL
  for (int i = 0; i <= limbs; ++i) {
    const std::uint32_t limb =
        i < limbs ? static_cast<std::uint32_t>(parts.mantissa >> (32 * (i % limbs))) : 0;
    term.values[i] = shifted(limb, below, position);
    below = limb;
  }
  return term;
}

/// Of x × y, multiplied as integers, so that it can neither overflow nor underflow.
GPUMUSTER_PORTABLE auto digits_of_product(double x, double y) {
  __extension__ using Wide = unsigned __int128;
  const auto left = split(x);
  const auto right = split(y);
  return digits_of(Parts<Wide>{Wide{left.mantissa} * right.mantissa, left.exponent + right.exponent,
                               left.sign ^ right.sign});
}

/// Hands the sink `term(0)` to `term(N - 1)`, a few at a time, so that their additions overlap.
template <int N, class Term, class Sink>
GPUMUSTER_PORTABLE void deposit_each(Term term, Sink& sink) {
  constexpr int together = N % 4 == 0 ? 4 : 1;
  GPUMUSTER_UNROLL
  for (int first = 0; first < N; first += together) {
    decltype(term(0)) terms[together];
    GPUMUSTER_UNROLL
    for (int i = 0; i < together; ++i) {
      terms[i] = term(first + i);
    }
    sink.add(terms);
  }
}

/// Whether all are finite: zero times anything else is a NaN.
template <int N, class... T>
GPUMUSTER_PORTABLE bool all_finite(const T (&... values)[N]) {
  std::common_type_t<T...> zero = 0;
  GPUMUSTER_UNROLL
  for (int i = 0; i < N; ++i) {
    ((zero += T{0} * values[i]), ...);
  }
  return zero == 0;
}

template <class T>
GPUMUSTER_PORTABLE bool is_finite(T value) {
  // NOLINTNEXTLINE(misc-redundant-expression): it is a NaN for an infinity or a NaN.
  return value - value == 0;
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
  detail::deposit_each<1>([&](int) { return detail::digits_of(detail::split(value)); }, sink);
}

template <class Sink>
GPUMUSTER_PORTABLE void deposit_finite_product(double x, double y, Sink& sink) {
  detail::deposit_each<1>([&](int) { return detail::digits_of_product(x, y); }, sink);
}

/// It may set values to zero. `Lowest` is as for `split`.
template <int Lowest = detail::any_exponent, class T, int N, class Sink>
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
  detail::deposit_each<N>(
      [&](int i) { return detail::digits_of(detail::split<Lowest>(values[i])); }, sink);
}

/// As doubles, the products of floats are exact.
template <int N, class Sink>
GPUMUSTER_PORTABLE void deposit_products(float (&x)[N], float (&y)[N], Sink& sink) {
  using Limits = std::numeric_limits<float>;
  double products[N];
  GPUMUSTER_UNROLL
  for (int i = 0; i < N; ++i) {
    products[i] = static_cast<double>(x[i]) * y[i];
  }
  deposit<2 * (Limits::min_exponent - Limits::digits)>(products, sink);
}

/// It may set factors to zero.
template <int N, class Sink>
GPUMUSTER_PORTABLE void deposit_products(double (&x)[N], double (&y)[N], Sink& sink) {
  if (!detail::all_finite(x, y)) {
    GPUMUSTER_UNROLL
    for (int i = 0; i < N; ++i) {
      if (!detail::is_finite(x[i]) || !detail::is_finite(y[i])) {
        sink.mark(detail::word_of(x[i] * y[i]));
        x[i] = y[i] = 0;
      }
    }
  }
  detail::deposit_each<N>([&](int i) { return detail::digits_of_product(x[i], y[i]); }, sink);
}

}  // namespace gpumuster::exact
