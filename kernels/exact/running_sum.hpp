#pragma once

#include "kernels/exact/expansion.hpp"
#include "kernels/portable.hpp"

namespace gpumuster::exact {

/// A thread's expansion together with the way to its accumulator, fed as `RoundedSum` is.
template <class Sink>
struct RunningSum {
  Sink sink;
  Expansion front{};

  template <class Batch>
  GPUMUSTER_PORTABLE void add(const Batch& values) {
    front.add(values, sink);
  }
  template <class Batch>
  GPUMUSTER_PORTABLE void add_products(const Batch& x, const Batch& y) {
    front.add_products(x, y, sink);
  }
  GPUMUSTER_PORTABLE void flush() { front.flush(sink); }
};

}  // namespace gpumuster::exact
