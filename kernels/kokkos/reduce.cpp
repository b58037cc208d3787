// Each team adds up its share, and the team that ends last adds up the teams. A parallel_reduce
// would pick its own number of blocks, and a GPU needs many waves of them to keep its memory busy.
#include <limits>

#include "kernels/kokkos/kernels.hpp"
#include "kernels/kokkos/lanes.hpp"
#include "kernels/rounded_sum.hpp"

namespace gpumuster::kokkos {
namespace detail {

template <class T, Terms Kind>
struct AddGroup {
  Lanes<T, Kind> lanes;
  double* partials;
  /// Zero between launches.
  int* arrivals;
  double* result;

  KOKKOS_INLINE_FUNCTION void operator()(const Team& team) const {
    RoundedSum sum;
    lanes.add_to(sum, team);
    team.team_reduce(Kokkos::Sum<double>(sum.total));
    if (lanes.groups > 1) {
      if (!arrives_last(team, sum.total)) {
        return;
      }
      // By team number, so that the order of additions does not depend on which ended when.
      const volatile double* published = partials;
      sum.total = 0;
      for (int group = team.team_rank(); group < lanes.groups; group += Lanes<T, Kind>::group) {
        sum.total += published[group];
      }
      team.team_reduce(Kokkos::Sum<double>(sum.total));
    }
    if (team.team_rank() == 0) {
      *arrivals = 0;
      *result = sum.total;
    }
  }

  [[nodiscard]] KOKKOS_INLINE_FUNCTION bool arrives_last(const Team& team, double total) const {
    int before = 0;
    if (team.team_rank() == 0) {
      partials[team.league_rank()] = total;
      Kokkos::memory_fence();
      before = Kokkos::atomic_fetch_add(arrivals, 1);
      if (before == lanes.groups - 1) {
        Kokkos::memory_fence();
      }
    }
    team.team_broadcast(before, 0);
    return before == lanes.groups - 1;
  }
};

template <class T, Terms Kind>
class RoundedReduction final : public Reduction<T> {
 public:
  explicit RoundedReduction(const Space& space)
      : space_(space.instance),
        concurrency_(space_.concurrency()),
        partials_("partials", most_waves * concurrency_ / Lanes<T, Kind>::group) {}

  void enqueue(const T* x, const T* y, Index length) override {
    // Each team ends in a sum of its own, which only a long vector repays.
    const Index batch = Lanes<T, Kind>::Loads::size;
    const Index waves = std::clamp<Index>(length / (8 * batch * concurrency_), 1, most_waves);
    const Lanes<T, Kind> lanes(x, y, length, waves * concurrency_ / Lanes<T, Kind>::group);
    result_() = std::numeric_limits<double>::quiet_NaN();
    Kokkos::parallel_for(
        "gpumuster::reduce", Teams(space_, lanes.groups, Lanes<T, Kind>::group),
        AddGroup<T, Kind>{lanes, partials_.data(), arrivals_.data(), result_.data()});
  }

  Total wait() override {
    space_.fence();
    return result_();
  }

 private:
  static constexpr Index most_waves = on_host ? 1 : 16;
  static_assert(Lanes<T, Kind>(nullptr, nullptr, Index{1} << 38, 1).groups == 1,
                "`partials_` has room only for the groups that were asked for");

  Execution space_;
  Index concurrency_;
  Kokkos::View<double*, Memory> partials_;
  Kokkos::View<int, Memory> arrivals_{"arrivals"};
  Kokkos::View<double, ResultMemory> result_{"result"};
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
