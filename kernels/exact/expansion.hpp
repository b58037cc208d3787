// The fast front of the exact accumulator: a thread's running sum, in registers.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/exact/accumulator.hpp"
#include "kernels/portable.hpp"

namespace gpumuster::exact {

/// A sum held without error in three doubles, each taking the rounding error of the one before.
/// A batch is added on trial, with no branch for each value. Where that loses a bit, or meets an
/// overflow, a NaN or an infinity, the trial is dropped and the batch goes to the accumulator
/// behind `sink`. The expansion plus that accumulator is always the exact sum.
struct Expansion {
  static constexpr int length = 3;
  double terms[length];

  template <int N, class Sink>
  GPUMUSTER_PORTABLE void add(const double (&values)[N], Sink& sink) {
    Expansion trial = *this;
    bool lost = false;
    GPUMUSTER_UNROLL
    for (int i = 0; i < N; ++i) {
      lost |= trial.absorb<0, 2>(values[i]) != 0;
    }
    if (!adopt(trial, lost, sink)) {
      GPUMUSTER_UNROLL
      for (int i = 0; i < N; ++i) {
        deposit(values[i], sink);
      }
    }
  }

  template <int N, class Sink>
  GPUMUSTER_PORTABLE void add(const float (&values)[N], Sink& sink) {
    if (adds_exactly_as_doubles(values)) {
      double total[1] = {values[0]};
      GPUMUSTER_UNROLL
      for (int i = 1; i < N; ++i) {
        total[0] += values[i];
      }
      add(total, sink);
      return;
    }
    double widened[N];
    GPUMUSTER_UNROLL
    for (int i = 0; i < N; ++i) {
      widened[i] = values[i];
    }
    add(widened, sink);
  }

  template <int N, class Sink>
  GPUMUSTER_PORTABLE void add_products(const double (&x)[N], const double (&y)[N], Sink& sink) {
    // Under this, a product's rounding error may itself be rounded.
    constexpr double smallest_safe_product = 0x1p-968;
    Expansion trial = *this;
    bool lost = false;
    GPUMUSTER_UNROLL
    for (int i = 0; i < N; ++i) {
      // Written as an fma so that no compiler fuses the product into the next addition.
      const double product = fma(x[i], y[i], 0.0);
      lost |= trial.absorb<0, 3>(product) != 0;
      lost |= trial.absorb<1, 2>(fma(x[i], y[i], -product)) != 0;
      lost |= fabs(product) < smallest_safe_product && x[i] != 0 && y[i] != 0;
    }
    if (!adopt(trial, lost, sink)) {
      GPUMUSTER_UNROLL
      for (int i = 0; i < N; ++i) {
        deposit_product(x[i], y[i], sink);
      }
    }
  }

  template <int N, class Sink>
  GPUMUSTER_PORTABLE void add_products(const float (&x)[N], const float (&y)[N], Sink& sink) {
    double products[N];  // Exact: 48 bits, and far inside a double's range.
    GPUMUSTER_UNROLL
    for (int i = 0; i < N; ++i) {
      products[i] = static_cast<double>(x[i]) * y[i];
    }
    add(products, sink);
  }

  /// Adds another thread's sum.
  template <class Sink>
  GPUMUSTER_PORTABLE void merge(const Expansion& other, Sink& sink) {
    Expansion trial = *this;
    const bool lost = (trial.absorb<0, 3>(other.terms[0]) != 0) |
                      (trial.absorb<1, 2>(other.terms[1]) != 0) |
                      (trial.absorb<2, 1>(other.terms[2]) != 0);
    if (!adopt(trial, lost, sink)) {
      *this = other;
    }
  }

  /// Moves the sum into the accumulator.
  template <class Sink>
  GPUMUSTER_PORTABLE void flush(Sink& sink) {
    GPUMUSTER_UNROLL
    for (double& term : terms) {
      deposit(term, sink);
      term = 0;
    }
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

  /// A failed trial also empties the expansion, or one huge value would fail every later batch.
  template <class Sink>
  GPUMUSTER_PORTABLE bool adopt(const Expansion& trial, bool lost, Sink& sink) {
    if (lost) {
      flush(sink);
    } else {
      *this = trial;
    }
    return !lost;
  }

  /// A double has 29 more bits than a float: 4 for the carries of 16 values, and 25 for the
  /// distance between their exponents. Zeros are left out by wrapping round.
  template <int N>
  GPUMUSTER_PORTABLE static bool adds_exactly_as_doubles(const float (&values)[N]) {
    static_assert(N <= 16);
    std::uint32_t largest = 0;
    std::uint32_t below_smallest = ~0U;
    GPUMUSTER_UNROLL
    for (int i = 0; i < N; ++i) {
      const std::uint32_t magnitude = bit_cast<std::uint32_t>(values[i]) << 1U;
      largest = magnitude > largest ? magnitude : largest;
      below_smallest = magnitude - 1 < below_smallest ? magnitude - 1 : below_smallest;
    }
    return (largest >> 24U) <= (below_smallest >> 24U) + 25;
  }
};

}  // namespace gpumuster::exact
