// Each team adds up its share, and the last team adds up the teams. A parallel_reduce would pick
// its own number of blocks, and a GPU needs many waves of them to keep its memory busy.
#include "kernels/kokkos/kernels.hpp"
#include "kernels/kokkos/lanes.hpp"
#include "kernels/rounded_sum.hpp"

namespace gpumuster::kokkos {
namespace detail {

template <class T, Terms Kind>
struct AddGroup {
  Lanes<T, Kind> lanes;
  /// Each team's sum. They hold `no_sum_yet` between launches, so a reader needs no fence.
  volatile std::uint64_t* partials;
  volatile std::uint64_t* result;

  /// Only one team ever waits, so the others always have room to run.
  KOKKOS_INLINE_FUNCTION void operator()(const Team& team) const {
    RoundedSum sum;
    lanes.add_to(sum, team);
    const bool is_last = team.league_rank() == lanes.groups - 1;
    if (is_last) {
      sum.total += collect(team);
    }
    team.team_reduce(Kokkos::Sum<double>(sum.total));
    if (team.team_rank() == 0) {
      *(is_last ? result : partials + team.league_rank()) = bit_cast<std::uint64_t>(sum.total);
    }
  }

  /// By team number, so that the order of additions does not depend on which ended when.
  [[nodiscard]] KOKKOS_INLINE_FUNCTION double collect(const Team& team) const {
    constexpr int in_flight = 4;
    constexpr int group = Lanes<T, Kind>::group;
    const int others = lanes.groups - 1;
    double sum = 0;
    GPUMUSTER_KEEP_ROLLED
    for (int first = team.team_rank(); first < others; first += in_flight * group) {
      std::uint64_t seen[in_flight] = {};
      GPUMUSTER_UNROLL
      for (int i = 0; i < in_flight; ++i) {
        if (first + i * group < others) {
          seen[i] = partials[first + i * group];
        }
      }
      GPUMUSTER_UNROLL
      for (int i = 0; i < in_flight; ++i) {
        if (const int other = first + i * group; other < others) {
          while (seen[i] == no_sum_yet) {
            seen[i] = partials[other];
          }
          partials[other] = no_sum_yet;
          sum += bit_cast<double>(seen[i]);
        }
      }
    }
    return sum;
  }
};

template <class T, Terms Kind>
class RoundedReduction final : public Reduction<T> {
 public:
  explicit RoundedReduction(const Space& space)
      : space_(space.instance),
        concurrency_(space_.concurrency()),
        partials_("partials", most_waves * concurrency_ / Lanes<T, Kind>::group) {
    Kokkos::deep_copy(partials_, no_sum_yet);
  }

  void enqueue(const T* x, const T* y, Index length) override {
    // Each team ends in a sum of its own, which only a long vector repays.
    const Index batch = Lanes<T, Kind>::Loads::size;
    const Index waves = std::clamp<Index>(length / (3 * batch * concurrency_), 1, most_waves);
    const Lanes<T, Kind> lanes(x, y, length, waves * concurrency_ / Lanes<T, Kind>::group);
    result() = no_sum_yet;
    Kokkos::parallel_for("gpumuster::reduce",
                         ThreeTeams(space_, lanes.groups, Lanes<T, Kind>::group),
                         AddGroup<T, Kind>{lanes, partials_.data(), &result()});
  }

  /// A fence takes some microseconds longer than the result, so only a long wait ends in one.
  Total wait() override {
    constexpr int most_polls = on_host ? 0 : 1 << 22;
    for (int poll = 0; poll < most_polls && result() == no_sum_yet; ++poll) {
    }
    if (result() == no_sum_yet) {
      space_.fence();
    }
    return bit_cast<double>(std::uint64_t{result()});
  }

 private:
  /// Two teams on a multiprocessor leave an H200's memory idle at times, and four spill registers.
  using ThreeTeams = Kokkos::TeamPolicy<Execution, Kokkos::LaunchBounds<512, 3>>;

  static constexpr Index most_waves = on_host ? 1 : 16;
  static_assert(Lanes<T, Kind>(nullptr, nullptr, Index{1} << 38, 1).groups == 1,
                "`partials_` has room only for the groups that were asked for");

  volatile std::uint64_t& result() { return *result_.data(); }

  Execution space_;
  Index concurrency_;
  Kokkos::View<std::uint64_t*, Memory> partials_;
  Kokkos::View<std::uint64_t, ResultMemory> result_{"result"};
};

}  // namespace detail

template <class T>
std::unique_ptr<Reduction<T>> make_reduction(const Space& space, Terms terms) {
  if (terms == Terms::values) {
    return std::make_unique<detail::RoundedReduction<T, Terms::values>>(space);
  }
  return std::make_unique<detail::RoundedReduction<T, Terms::products>>(space);
}

template std::unique_ptr<Reduction<float>> make_reduction(const Space&, Terms);
template std::unique_ptr<Reduction<double>> make_reduction(const Space&, Terms);

}  // namespace gpumuster::kokkos
