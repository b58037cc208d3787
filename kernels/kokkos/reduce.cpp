#include <limits>

#include "kernels/kokkos/kernels.hpp"
#include "kernels/kokkos/lanes.hpp"
#include "kernels/rounded_sum.hpp"

namespace gpumuster::kokkos {
namespace detail {

template <class T, Terms Kind>
struct AddLane {
  Lanes<T, Kind> lanes;

  KOKKOS_INLINE_FUNCTION void operator()(Index lane, double& total) const {
    RoundedSum sum;
    lanes.add_to(sum, lane);
    total += sum.total;
  }
};

template <class T, Terms Kind>
class RoundedReduction final : public Reduction<T> {
 public:
  explicit RoundedReduction(const Space& space) : space_(space.instance) {}

  void enqueue(const T* x, const T* y, Index length) override {
    const Lanes<T, Kind> lanes(x, y, length, space_.concurrency());
    result_() = std::numeric_limits<double>::quiet_NaN();
    Kokkos::parallel_reduce("gpumuster::reduce", Range(space_, 0, lanes.count()),
                            AddLane<T, Kind>{lanes}, result_);
  }

  Total wait() override {
    space_.fence();
    return result_();
  }

 private:
  Execution space_;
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
