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

/// No team has over 512 threads, and the compiler leaves room for two such on a multiprocessor.
using Teams = Kokkos::TeamPolicy<Execution, Kokkos::LaunchBounds<512, 2>>;
using Team = Teams::member_type;

template <class Storage, class Policy>
Policy with_scratch(Policy teams) {
  return teams.set_scratch_size(0, Kokkos::PerTeam(sizeof(Storage) + alignof(Storage)));
}

/// The team's memory of that policy.
template <class Storage>
KOKKOS_FORCEINLINE_FUNCTION Storage* scratch(const Team& team) {
  return static_cast<Storage*>(
      team.team_shmem().get_shmem_aligned(sizeof(Storage), alignof(Storage)));
}

/// Host memory that a kernel can write its result to without making the host wait.
#ifdef KOKKOS_HAS_SHARED_HOST_PINNED_SPACE
using ResultMemory = Kokkos::SharedHostPinnedSpace;
#else
using ResultMemory = Kokkos::HostSpace;
#endif

}  // namespace gpumuster::kokkos
