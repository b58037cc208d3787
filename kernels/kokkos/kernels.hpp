// The portable kernels, for float and double, on Kokkos's default back end.
// Including this needs no Kokkos headers, so only the Kokkos code needs Kokkos's compiler.
#pragma once

#include <memory>

#include "kernels/operations.hpp"

namespace gpumuster::kokkos {

/// An execution space instance; see space.hpp.
struct Space;

template <class T>
std::unique_ptr<Vector<T>> make_vector(const Space& space, Index length);

template <class T>
std::unique_ptr<Reduction<T>> make_reduction(const Space& space, Terms terms);

template <class T>
std::unique_ptr<Reduction<T>> make_exact_reduction(const Space& space, Terms terms);

template <class T>
std::unique_ptr<Scan<T>> make_scan(const Space& space, Index length);

}  // namespace gpumuster::kokkos
