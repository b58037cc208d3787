// The fast front of the exact accumulator: a thread's running sum, in registers.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/portable.hpp"

namespace gpumuster::exact {

/// A sum held without error in pairs of doubles, of which the second takes the first's rounding.
/// A batch is added with no branch for each value. The answer is false where that lost a bit or met
/// an overflow, a NaN or an infinity, and the expansion is then of no use.
struct Expansion {
  /// The second pair is for the rounding errors of products of doubles.
  static constexpr int length = 4;
  double terms[length];

  template <int N>
  GPUMUSTER_PORTABLE bool add(const double (&values)[N]) {
    bool lost = false;
    GPUMUSTER_UNROLL
    for (int i = 0; i < N; ++i) {
      lost |= !absorb<0>(values[i]);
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
    const bool lost = !absorb<0>(total);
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
      lost |= !absorb<0>(product);
      lost |= !absorb<2>(fma(x[i], y[i], -product));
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

  /// Adds to the pair at `First`, and says whether that was exact. Every operation counts: an H200
  /// at its memory's full speed is near its power cap.
  template <int First>
  GPUMUSTER_PORTABLE bool absorb(double value) {
    // Knuth's TwoSum.
    const double high = terms[First];
    const double sum = high + value;
    const double taken = sum - high;
    const double error = (high - (sum - taken)) + (value - taken);
    const double low = terms[First + 1];
    const double rest = low + error;
    terms[First] = sum;
    terms[First + 1] = rest;
    // Taking the larger addend off a sum never rounds, so one of these shows any lost bit.
    const bool gives_error = rest - low == error;
    const bool gives_low = rest - error == low;
    return gives_error && gives_low;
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
