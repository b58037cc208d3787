// A prefix sum in one pass. In each step a team draws a tile, loads it and publishes its total.
// Meanwhile it scans the tile that it drew before, for which the earlier totals are mostly there.
// A parallel_scan reads its input twice, and reaches a third of a GPU's bandwidth.
//
// It cannot deadlock, however few teams run at once: tiles are drawn in order by running teams
// only, and a team waits only for tiles before the oldest that it holds.
#include <algorithm>

#include "kernels/kokkos/kernels.hpp"
#include "kernels/kokkos/space.hpp"

namespace gpumuster::kokkos {
namespace detail {

constexpr int team_size = on_host ? 1 : 256;
/// Kokkos's collectives leave a team idle for long, so three teams share a multiprocessor.
using ScanTeams = Kokkos::TeamPolicy<Execution, Kokkos::LaunchBounds<256, 3>>;
/// The packs of a tile that one thread takes.
constexpr int rows = on_host ? 256 : 8;
constexpr int tile_packs = team_size * rows;

/// The bits of each tile's total.
struct TileTotals {
  volatile std::uint64_t* own;
  /// Those of the next launch, which this one clears.
  std::uint64_t* next;

  KOKKOS_INLINE_FUNCTION void publish(int tile, double total) const {
    own[tile] = bit_cast<std::uint64_t>(total);
    next[tile] = no_sum_yet;
  }

  /// Starts a read that `await` finishes, so that other work can hide its latency.
  [[nodiscard]] KOKKOS_INLINE_FUNCTION std::uint64_t peek(int tile, int end) const {
    if (tile >= end) {
      return no_sum_yet;
    }
    return own[tile];
  }

  [[nodiscard]] KOKKOS_INLINE_FUNCTION double await(int tile, std::uint64_t seen) const {
    while (seen == no_sum_yet) {
      seen = own[tile];
    }
    return bit_cast<double>(seen);
  }
};

/// A tile in scratch memory. Threads load and store every `team_size`th pack, and scan neighbouring
/// ones. The gaps keep both free of bank conflicts.
template <class T>
struct Stage {
  Pack<T> packs[tile_packs + tile_packs / 8];

  KOKKOS_FORCEINLINE_FUNCTION Pack<T>& operator[](unsigned pack) { return packs[pack + pack / 8]; }
};

template <class T>
struct ScanTiles {
  const T* input;
  T* output;
  Index length;
  int tiles;
  TileTotals totals;
  /// It never goes back, and stands at `first_ticket` when the launch begins.
  unsigned* tickets;
  unsigned first_ticket;

  KOKKOS_INLINE_FUNCTION void operator()(const Team& team) const {
    Stage<T>& stage = *scratch<Stage<T>>(team);
    // Each thread adds every `team_size`th total, so the order does not depend on who drew which.
    int watched = team.team_rank();
    double watched_sum = 0;
    int drawn = draw(team);
    for (int staged = -1; staged < tiles;) {
      // Its barrier also lets every thread see the tile that was just staged.
      team.team_broadcast(drawn, 0);
      const int next = drawn < tiles ? draw(team) : drawn;
      Pack<T> loaded[rows] = {};
      load(team, drawn, loaded);
      if (staged >= 0) {
        scan(team, stage);
      }
      std::uint64_t seen = totals.peek(watched, staged);
      if (drawn < tiles) {
        publish(team, drawn, loaded);
      }
      for (; watched < staged; watched += team_size, seen = no_sum_yet) {
        watched_sum += totals.await(watched, seen);
      }
      double before = watched_sum;
      team.team_reduce(Kokkos::Sum<double>(before));
      GPUMUSTER_UNROLL
      for (int row = 0; row < rows; ++row) {
        const int at = row * team_size + team.team_rank();
        if (staged >= 0) {
          store_clipped(output, length, Index{staged} * tile_packs + at,
                        plus(stage[at], static_cast<T>(before)));
        }
        stage[at] = loaded[row];
      }
      staged = drawn;
      drawn = next;
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void load(const Team& team, int tile, Pack<T> (&loaded)[rows]) const {
    const Index first = Index{tile} * tile_packs + team.team_rank();
    if (tile < tiles - 1) {
      load_packs<true>(input, length, first, team_size, loaded);
    } else {
      load_packs<false>(input, length, first, team_size, loaded);
    }
  }

  /// In the first thread.
  [[nodiscard]] KOKKOS_INLINE_FUNCTION int draw(const Team& team) const {
    return team.team_rank() == 0
               ? static_cast<int>(Kokkos::atomic_fetch_add(tickets, 1U) - first_ticket)
               : 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION void publish(const Team& team, int tile,
                                           const Pack<T> (&loaded)[rows]) const {
    T total = 0;
    GPUMUSTER_UNROLL
    for (const Pack<T>& pack : loaded) {
      total += sum_of(pack);
    }
    team.team_reduce(Kokkos::Sum<T>(total));
    if (team.team_rank() == 0) {
      totals.publish(tile, total);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION static void scan(const Team& team, Stage<T>& stage) {
    const int first = team.team_rank() * rows;
    T running = 0;
    GPUMUSTER_UNROLL
    for (int row = 0; row < rows; ++row) {
      running += sum_of(stage[first + row]);
    }
    running = team.team_scan(running);
    GPUMUSTER_UNROLL
    for (int row = 0; row < rows; ++row) {
      const Pack<T> pack = plus(scanned(stage[first + row]), running);
      running = pack.values[Pack<T>::size - 1];
      stage[first + row] = pack;
    }
    team.team_barrier();
  }

  KOKKOS_FORCEINLINE_FUNCTION static T sum_of(Pack<T> pack) {
    return scanned(pack).values[Pack<T>::size - 1];
  }
};

template <class T>
class OnePassScan final : public Scan<T> {
 public:
  OnePassScan(const Space& space, Index length)
      : space_(space.instance),
        length_(length),
        tiles_(std::max<Index>(divide_up(length, Index{tile_packs} * Pack<T>::size), 1)),
        teams_(static_cast<int>(std::clamp<Index>(space_.concurrency() / team_size, 1, tiles_))),
        slots_("tile totals", 2 * tiles_) {
    Kokkos::deep_copy(slots_, no_sum_yet);
  }

  void enqueue(const T* input, T* output) override {
    const bool is_odd = launches_ % 2 == 1;
    std::uint64_t* first = slots_.data();
    const TileTotals totals{is_odd ? first + tiles_ : first, is_odd ? first : first + tiles_};
    // Every team draws one ticket past the last tile.
    const unsigned first_ticket = launches_++ * static_cast<unsigned>(tiles_ + teams_);
    Kokkos::parallel_for("gpumuster::scan",
                         with_scratch<Stage<T>>(ScanTeams(space_, teams_, team_size)),
                         ScanTiles<T>{input, output, length_, static_cast<int>(tiles_), totals,
                                      tickets_.data(), first_ticket});
  }

 private:
  Execution space_;
  Index length_;
  Index tiles_;
  int teams_;
  Kokkos::View<std::uint64_t*, Memory> slots_;
  Kokkos::View<unsigned, Memory> tickets_{"tickets"};
  unsigned launches_ = 0;
};

}  // namespace detail

template <class T>
std::unique_ptr<Scan<T>> make_scan(const Space& space, Index length) {
  return std::make_unique<detail::OnePassScan<T>>(space, length);
}

template std::unique_ptr<Scan<float>> make_scan(const Space&, Index);
template std::unique_ptr<Scan<double>> make_scan(const Space&, Index);

}  // namespace gpumuster::kokkos
