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
  static constexpr int group = on_host ? 1 : 512;
  static constexpr Index tile_packs = Index{group} * Loads::packs;

  Loads loads;
  int groups;
  Index tiles_each;

  constexpr Lanes(const T* x, const T* y, Index length, Index most_groups)
      : loads{x, y, length},
        groups(static_cast<int>(std::min(most_groups, tiles_in(length)))),
        tiles_each(divide_up(tiles_in(length), groups)) {}

  static constexpr Index tiles_in(Index length) {
    return std::max<Index>(divide_up(length, tile_packs * Pack<T>::size), 1);
  }

  /// Each group is a team.
  template <class Sum>
  KOKKOS_FORCEINLINE_FUNCTION void add_to(Sum& sum, const Team& team) const {
    const Index own = team.league_rank();
    if (on_host) {
      const Index stretch = tiles_each * tile_packs;
      loads.add_to(sum, own * stretch, (own + 1) * stretch, 1, tile_packs);
    } else {
      loads.add_to(sum, own * tile_packs + team.team_rank(), loads.length, group,
                   groups * tile_packs);
    }
  }
};

}  // namespace gpumuster::kokkos
