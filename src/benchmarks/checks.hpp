#pragma once

#include <fmt/core.h>

#include <cmath>

#include "kernels/portable.hpp"
#include "src/device/diagnosis.hpp"

namespace gpumuster {

/// Throws a `WrongResult` unless `found` is within `tolerance` of `expected`. A NaN never is.
inline void expect_near(const char* what, double found, double expected, double tolerance) {
  if (found != expected && !(std::abs(found - expected) <= tolerance)) {
    throw WrongResult(fmt::format("{} is {}, and should be {}{}", what, found, expected,
                                  tolerance > 0 ? fmt::format(" within {:.2g}", tolerance) : ""));
  }
}

inline void expect_none(Index count, const char* what) {
  if (count != 0) {
    throw WrongResult(fmt::format("{} {}", count, what));
  }
}

}  // namespace gpumuster
