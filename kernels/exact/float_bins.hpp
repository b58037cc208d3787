// Widely spread floats, added without error in a few instructions each.
#pragma once

#include <cstdint>

#include "kernels/exact/deposit.hpp"
#include "kernels/portable.hpp"

namespace gpumuster::exact {

/// A sink that stands before another. Each thread has a double for every 16 exponents. The floats
/// in one span 39 bits, which leaves 14 for carries. Infinities and NaNs wait there too.
template <class Sink, int Threads>
struct FloatBins : Sink {
  static constexpr unsigned bins = 16;
  static constexpr int most_terms = 1 << 14;
  using Bins = double[bins][Threads];

  /// The thread's place in the first row of the `Bins`, which need no clearing.
  double* own;
  /// How many terms they hold.
  int count = 0;

  template <int N>
  GPUMUSTER_PORTABLE void add_floats(const float (&values)[N]) {
    if (count == 0 || count > most_terms - N) {
      flush();
      GPUMUSTER_UNROLL
      for (unsigned bin = 0; bin < bins; ++bin) {
        own[bin * Threads] = 0;
      }
    }
    count += N;
    GPUMUSTER_UNROLL
    for (const float value : values) {
      own[(bit_cast<std::uint32_t>(value) >> 27U) % bins * Threads] += value;
    }
  }

  /// Moves them into the other sink.
  GPUMUSTER_PORTABLE void flush() {
    GPUMUSTER_KEEP_ROLLED
    for (unsigned bin = 0; count > 0 && bin < bins; ++bin) {
      if (const double total = own[bin * Threads]; !detail::is_finite(total)) {
        Sink::mark(detail::word_of(total));
      } else if (total != 0) {
        deposit_finite(total, *this);
      }
    }
    count = 0;
  }
};

/// `RunningSum` finds this in place of the general one.
template <int N, class Sink, int Threads>
GPUMUSTER_PORTABLE void deposit(float (&values)[N], FloatBins<Sink, Threads>& sink) {
  sink.add_floats(values);
}

}  // namespace gpumuster::exact
