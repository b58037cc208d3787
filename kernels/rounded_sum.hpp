#pragma once

#include "kernels/portable.hpp"

namespace gpumuster {

/// A thread's running sum in a double, fed a batch at a time.
struct RoundedSum {
  double total = 0;

  template <class T, int N>
  GPUMUSTER_PORTABLE void add(const T (&values)[N]) {
    GPUMUSTER_UNROLL
    for (int i = 0; i < N; ++i) {
      total += values[i];
    }
  }

  template <class T, int N>
  GPUMUSTER_PORTABLE void add_products(const T (&x)[N], const T (&y)[N]) {
    GPUMUSTER_UNROLL
    for (int i = 0; i < N; ++i) {
      total += static_cast<double>(x[i]) * y[i];
    }
  }
};

}  // namespace gpumuster
