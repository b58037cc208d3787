// Threads add in registers and spill to their team's accumulator in scratch memory, as the CUDA
// kernel's do. An accumulator is too large to be the value of a parallel_reduce on a GPU.
#include <algorithm>

#include "kernels/exact/block_accumulator.hpp"
#include "kernels/exact/running_sum.hpp"
#include "kernels/kokkos/kernels.hpp"
#include "kernels/kokkos/lanes.hpp"

namespace gpumuster::kokkos {
namespace detail {

using exact::Accumulator;

struct Atomics {
  template <class Word>
  KOKKOS_FORCEINLINE_FUNCTION static Word add(Word* word, Word amount) {
    return Kokkos::atomic_fetch_add(word, amount);
  }
  KOKKOS_FORCEINLINE_FUNCTION static void count(std::uint32_t* word) {
    Kokkos::atomic_add(word, std::uint32_t{1});
  }
};

template <class T, Terms Kind>
struct AddGroupExactly {
  using Shared = exact::BlockAccumulator<exact::Reach<T, Kind>, Lanes<T, Kind>::group, Atomics>;

  Lanes<T, Kind> lanes;
  std::uint64_t* grid_words;
  Accumulator* result;

  KOKKOS_INLINE_FUNCTION void operator()(const Team& team) const {
    exact::RunningSum<Shared> sum{
        {scratch<typename Shared::Storage>(team), static_cast<unsigned>(team.team_rank())}};
    sum.sink.clear();
    team.team_barrier();
    lanes.add_to(sum, team);
    sum.flush();
    team.team_barrier();
    sum.sink.hand_in(team.league_size(), grid_words, result, [&] { team.team_barrier(); });
  }
};

template <class T, Terms Kind>
class ExactReduction final : public Reduction<T> {
 public:
  explicit ExactReduction(const Space& space) : space_(space.instance) {}

  void enqueue(const T* x, const T* y, Index length) override {
    using Kernel = AddGroupExactly<T, Kind>;
    const int resident = space_.concurrency() / Lanes<T, Kind>::group;
    const Lanes<T, Kind> lanes(x, y, length, std::max(resident, exact::fewest_blocks(length)));
    // Were the kernel to store nothing, the last call's answer must not pass for this one's.
    result_().words[Accumulator::not_numbers] = 1;
    Kokkos::parallel_for("gpumuster::reduce_exactly",
                         with_scratch<typename Kernel::Shared::Storage>(
                             Teams(space_, lanes.groups, Lanes<T, Kind>::group)),
                         Kernel{lanes, grid_words_.data(), result_.data()});
  }

  Total wait() override {
    space_.fence();
    return result_();
  }

 private:
  Execution space_;
  Kokkos::View<std::uint64_t*, Memory> grid_words_{"words", Accumulator::word_count};
  Kokkos::View<Accumulator, ResultMemory> result_{"result"};
};

}  // namespace detail

template <class T>
std::unique_ptr<Reduction<T>> make_exact_reduction(const Space& space, Terms terms) {
  if (terms == Terms::values) {
    return std::make_unique<detail::ExactReduction<T, Terms::values>>(space);
  }
  return std::make_unique<detail::ExactReduction<T, Terms::products>>(space);
}

template std::unique_ptr<Reduction<float>> make_exact_reduction(const Space&, Terms);
template std::unique_ptr<Reduction<double>> make_exact_reduction(const Space&, Terms);

}  // namespace gpumuster::kokkos
