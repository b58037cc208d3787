#pragma once

#include "kernels/exact/accumulator.hpp"
#include "kernels/portable.hpp"

namespace gpumuster::exact {

/// The exact sum of x, or of x × y unless `y` is null, on the calling thread.
/// The arrays are 16-byte aligned and shorter than 2^30.
template <class T>
Accumulator host_total(const T* x, const T* y, Index length);

}  // namespace gpumuster::exact
