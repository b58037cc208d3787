// Each team adds up its share, and a second kernel adds up the teams. One parallel_reduce would
// pick its own number of blocks, and a GPU needs many waves of them to keep its memory busy.
#include <limits>

#include "kernels/kokkos/kernels.hpp"
#include "kernels/kokkos/lanes.hpp"
#include "kernels/rounded_sum.hpp"

namespace gpumuster::kokkos {
namespace detail {

using Teams = Kokkos::TeamPolicy<Execution>;

template <class T, Terms Kind>
struct AddGroup {
  Lanes<T, Kind> lanes;
  double* partials;

  KOKKOS_INLINE_FUNCTION void operator()(const Teams::member_type& team) const {
    RoundedSum sum;
    lanes.add_to(sum, Index{team.league_rank()} * Lanes<T, Kind>::group + team.team_rank());
    team.team_reduce(Kokkos::Sum<double>(sum.total));
    if (team.team_rank() == 0) {
      partials[team.league_rank()] = sum.total;
    }
  }
};

struct AddPartials {
  const double* partials;

  KOKKOS_INLINE_FUNCTION void operator()(Index i, double& total) const { total += partials[i]; }
};

template <class T, Terms Kind>
class RoundedReduction final : public Reduction<T> {
 public:
  explicit RoundedReduction(const Space& space) : space_(space.instance) {}

  void enqueue(const T* x, const T* y, Index length) override {
    const Lanes<T, Kind> lanes(x, y, length, Index{space_.concurrency()} * (on_host ? 1 : 16));
    if (partials_.size() < static_cast<std::size_t>(lanes.groups)) {
      partials_ = Kokkos::View<double*, Memory>(
          Kokkos::view_alloc(Kokkos::WithoutInitializing, "partials"), lanes.groups);
    }
    result_() = std::numeric_limits<double>::quiet_NaN();
    Kokkos::parallel_for(
        "gpumuster::reduce", Teams(space_, static_cast<int>(lanes.groups), Lanes<T, Kind>::group),
        AddGroup<T, Kind>{lanes, lanes.groups == 1 ? result_.data() : partials_.data()});
    if (lanes.groups > 1) {
      Kokkos::parallel_reduce("gpumuster::add_partials", Range(space_, 0, lanes.groups),
                              AddPartials{partials_.data()}, result_);
    }
  }

  Total wait() override {
    space_.fence();
    return result_();
  }

 private:
  Execution space_;
  Kokkos::View<double*, Memory> partials_;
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
