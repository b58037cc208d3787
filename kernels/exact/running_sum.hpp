#pragma once

#include "kernels/exact/deposit.hpp"
#include "kernels/exact/expansion.hpp"
#include "kernels/portable.hpp"

namespace gpumuster::exact {

/// A thread's exact sum, fed as `RoundedSum` is. A batch goes to the expansion on trial, and to the
/// accumulator behind `sink` if that fails. The two together always hold the exact sum.
template <class Sink>
struct RunningSum {
  /// One failure may be one odd value. After two in a row, the data is taken to be widely spread.
  static constexpr int batches_without_trial = 30;

  Sink sink;
  Expansion front{};
  /// 1 after a failed trial. Above that, it counts down to the next trial.
  int distrust = 0;

  template <class T, int N>
  GPUMUSTER_PORTABLE void add(T (&values)[N]) {
    if (Expansion trial = front; skips_trial() || !adopt(trial.add(values), trial)) {
      deposit(values, sink);
    }
  }

  template <class T, int N>
  GPUMUSTER_PORTABLE void add_products(T (&x)[N], T (&y)[N]) {
    if (Expansion trial = front; skips_trial() || !adopt(trial.add_products(x, y), trial)) {
      deposit_products(x, y, sink);
    }
  }

  /// Moves the expansion into the accumulator.
  GPUMUSTER_PORTABLE void flush() {
    GPUMUSTER_UNROLL
    for (double& term : front.terms) {
      if (term != 0) {
        deposit_finite(term, sink);
      }
      term = 0;
    }
  }

  GPUMUSTER_PORTABLE bool skips_trial() {
    const bool skips = distrust > 1;
    distrust -= skips ? 1 : 0;
    return skips;
  }

  /// A failed trial also empties the expansion, or one huge value would fail every later batch.
  GPUMUSTER_PORTABLE bool adopt(bool is_exact, const Expansion& trial) {
    if (is_exact) {
      front = trial;
      distrust = 0;
    } else {
      flush();
      distrust = 1 + distrust * batches_without_trial;
    }
    return is_exact;
  }
};

}  // namespace gpumuster::exact
