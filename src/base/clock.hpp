#pragma once

#include <chrono>

namespace gpumuster {

/// Seconds on a clock that never jumps, and that all processes of a node share.
inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

template <class Work>
double seconds_of(Work&& work) {
  const double start = now();
  work();
  return now() - start;
}

}  // namespace gpumuster
