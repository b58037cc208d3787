// The right answers, worked out on the host without reading what a device has stored.
#pragma once

#include <optional>

#include "kernels/exact/accumulator.hpp"
#include "kernels/operations.hpp"

namespace gpumuster {

/// The exact sum of `length` elements of `x`, each times the same element of `y` if there is one.
template <class T>
exact::Accumulator reference_total(Slice x, std::optional<Input> y, Index length);

/// How far rounding may take a sum of `length` terms of random sign and size under 1, when they
/// are added in precision `T` in any order that a back end uses. Errors add up as a random walk,
/// and the bound is over 20 standard deviations of it.
template <class T>
double rounding_bound(Index length);

}  // namespace gpumuster
