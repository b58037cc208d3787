#include "kernels/exact/host.hpp"

#include "kernels/batches.hpp"
#include "kernels/exact/running_sum.hpp"

namespace gpumuster::exact {

template <class T>
Accumulator host_total(const T* x, const T* y, Index length) {
  constexpr int packs = 4;
  const Index end = divide_up(length, Pack<T>::size);
  RunningSum<Accumulator> sum{};
  if (y == nullptr) {
    Batches<T, Terms::values, packs>{x, y, length}.add_to(sum, 0, end, 1, packs);
  } else {
    Batches<T, Terms::products, packs>{x, y, length}.add_to(sum, 0, end, 1, packs);
  }
  sum.flush();
  return sum.sink;
}

template Accumulator host_total(const float*, const float*, Index);
template Accumulator host_total(const double*, const double*, Index);

}  // namespace gpumuster::exact
