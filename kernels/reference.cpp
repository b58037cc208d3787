#include "kernels/reference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "kernels/exact/deposit.hpp"

namespace gpumuster {

template <class T>
exact::Accumulator reference_total(Slice x, std::optional<Input> y, Index length) {
  const Index end = x.first + length;
  // The slice's two ends cut the block into stretches, each of which every repeat either covers
  // whole or not at all. So a stretch is added up once, and counted by the repeats' signs.
  std::array<Index, 4> cuts{0, x.first % Input::period, end % Input::period, Input::period};
  std::sort(cuts.begin(), cuts.end());

  exact::Accumulator total{};
  for (std::size_t stretch = 0; stretch + 1 < cuts.size(); ++stretch) {
    const Index from = cuts[stretch];
    Index times = 0;
    for (Index repeat = divide_up(x.first - from, Input::period);
         repeat * Input::period + from < end; ++repeat) {
      times += Index{x.input.sign_of_repeat(repeat)} * (y ? y->sign_of_repeat(repeat) : 1);
    }
    if (times == 0) {
      continue;
    }
    exact::Accumulator once{};
    for (Index position = from; position < cuts[stretch + 1]; ++position) {
      exact::deposit_finite_product(x.input.in_block<T>(position),
                                    y ? y->in_block<T>(position) : T{1}, once);
    }
    exact::add(total, once, times);
  }
  return total;
}

template <class T>
double rounding_bound(Index length) {
  // Only the GPU baselines add in floats, and they spread the terms over thousands of threads.
  // Doubles may go through one running sum.
  constexpr double fewest_running_sums = std::is_same_v<T, float> ? 1024 : 1;
  constexpr double longest_tree = 64;
  const auto terms = static_cast<double>(length);
  return 4 * std::numeric_limits<T>::epsilon() *
         std::sqrt(terms * (terms / fewest_running_sums + longest_tree));
}

template exact::Accumulator reference_total<float>(Slice, std::optional<Input>, Index);
template exact::Accumulator reference_total<double>(Slice, std::optional<Input>, Index);
template double rounding_bound<float>(Index);
template double rounding_bound<double>(Index);

}  // namespace gpumuster
