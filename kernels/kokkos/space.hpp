#pragma once

#include <Kokkos_Core.hpp>

#include "kernels/portable.hpp"

namespace gpumuster::kokkos {

using Execution = Kokkos::DefaultExecutionSpace;
using Memory = Execution::memory_space;

constexpr bool on_host = Kokkos::SpaceAccessibility<Execution, Kokkos::HostSpace>::accessible;

struct Space {
  Execution instance;
};

/// With 64-bit indices, which are not the default on a GPU.
using Range = Kokkos::RangePolicy<Execution, Kokkos::IndexType<Index>>;

/// Host memory that a kernel can write its result to without making the host wait.
#ifdef KOKKOS_HAS_SHARED_HOST_PINNED_SPACE
using ResultMemory = Kokkos::SharedHostPinnedSpace;
#else
using ResultMemory = Kokkos::HostSpace;
#endif

}  // namespace gpumuster::kokkos
