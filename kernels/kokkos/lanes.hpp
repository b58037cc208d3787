// How the portable reductions share a vector out among their threads.
#pragma once

#include <algorithm>

#include "kernels/batches.hpp"
#include "kernels/kokkos/space.hpp"

namespace gpumuster::kokkos {

/// On a CPU a lane reads one stretch. On a GPU neighbouring lanes read neighbouring packs, and a
/// group of them takes every nth tile.
template <class T, Terms Kind>
struct Lanes {
  using Loads = Batches<T, Kind, Kind == Terms::values ? 4 : 2>;
  static constexpr Index group = on_host ? 1 : 512;
  static constexpr Index tile_packs = group * Loads::packs;

  Loads loads;
  Index groups;
  Index tiles_each;

  Lanes(const T* x, const T* y, Index length, Index concurrency) : loads{x, y, length} {
    const Index tiles = std::max<Index>(divide_up(length, tile_packs * Pack<T>::size), 1);
    // The limit on a lane's length keeps the exact accumulator's words from overflowing.
    const Index wanted = std::max<Index>(concurrency / group, (length >> 28) + 1);
    groups = std::min(tiles, wanted);
    tiles_each = divide_up(tiles, groups);
  }

  [[nodiscard]] Index count() const { return groups * group; }

  template <class Sum>
  KOKKOS_FORCEINLINE_FUNCTION void add_to(Sum& sum, Index lane) const {
    if (on_host) {
      const Index stretch = tiles_each * tile_packs;
      loads.add_to(sum, lane * stretch, (lane + 1) * stretch, 1, tile_packs);
    } else {
      loads.add_to(sum, lane / group * tile_packs + lane % group, loads.length, group,
                   groups * tile_packs);
    }
  }
};

}  // namespace gpumuster::kokkos
