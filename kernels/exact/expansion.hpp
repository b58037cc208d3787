// The fast front of the exact accumulator: a thread's running sum, in registers.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/portable.hpp"

namespace gpumuster::exact {

/// A sum held without error in a few doubles, each taking the rounding error of the one before.
/// A batch is added with no branch for each value. The answer is false where that lost a bit or met
/// an overflow, a NaN or an infinity, and the expansion is then of no use.
struct Expansion {
  /// Only products of doubles reach the last.
  static constexpr int length = 3;
  double terms[length];

  template <int N>
  GPUMUSTER_PORTABLE bool add(const double (&values)[N]) {
    bool lost = false;
    GPUMUSTER_UNROLL
    for (int i = 0; i < N; ++i) {
      lost |= absorb<0, 2>(values[i]) != 0;
    }
    return !lost;
  }

  template <int N>
  GPUMUSTER_PORTABLE bool add(const float (&values)[N]) {
    double total = values[0];
    GPUMUSTER_UNROLL
    for (int i = 1; i < N; ++i) {
      total += values[i];
    }
    const bool lost = absorb<0, 2>(total) != 0;
    return adds_exactly_as_doubles(values) && !lost;
  }

  template <int N>
  GPUMUSTER_PORTABLE bool add_products(const double (&x)[N], const double (&y)[N]) {
    // Under this, a product's rounding error may itself be rounded.
    constexpr double smallest_safe_product = 0x1p-968;
    bool lost = false;
    GPUMUSTER_UNROLL
    for (int i = 0; i < N; ++i) {
      // Written as an fma so that no compiler fuses the product into the next addition.
      const double product = fma(x[i], y[i], 0.0);
      lost |= absorb<0, 3>(product) != 0;
      lost |= absorb<1, 2>(fma(x[i], y[i], -product)) != 0;
      lost |= fabs(product) < smallest_safe_product && x[i] != 0 && y[i] != 0;
    }
    return !lost;
  }

  template <int N>
  GPUMUSTER_PORTABLE bool add_products(const float (&x)[N], const float (&y)[N]) {
    double products[N];  // Exact: 48 bits, and far inside a double's range.
    GPUMUSTER_UNROLL
    for (int i = 0; i < N; ++i) {
      products[i] = static_cast<double>(x[i]) * y[i];
    }
    return add(products);
  }

  /// Knuth's TwoSum through `Count` terms from `First` on. Returns what they could not hold.
  template <int First, int Count>
  GPUMUSTER_PORTABLE double absorb(double value) {
    GPUMUSTER_UNROLL
    for (int i = First; i < First + Count; ++i) {
      const double sum = terms[i] + value;
      const double taken = sum - terms[i];
      value = (terms[i] - (sum - taken)) + (value - taken);
      terms[i] = sum;
    }
    return value;
  }

  /// A double has 29 more bits than a float: 5 for the carries of 32 values, and 24 for the
  /// distance between their exponents. Zeros are left out by wrapping round.
  template <int N>
  GPUMUSTER_PORTABLE static bool adds_exactly_as_doubles(const float (&values)[N]) {
    static_assert(N <= 32);
    std::uint32_t largest = 0;
    std::uint32_t below_smallest = ~0U;
    GPUMUSTER_UNROLL
    for (int i = 0; i < N; ++i) {
      const std::uint32_t magnitude = bit_cast<std::uint32_t>(values[i]) << 1U;
      largest = magnitude > largest ? magnitude : largest;
      below_smallest = magnitude - 1 < below_smallest ? magnitude - 1 : below_smallest;
    }
    return (largest >> 24U) <= (below_smallest >> 24U) + 24;
  }
};

}  // namespace gpumuster::exact
