// Lanes add in registers and spill by atomics to one of several accumulators, which a second
// kernel adds up. An accumulator is too large to be the value of a parallel_reduce on a GPU.
#include "kernels/exact/running_sum.hpp"
#include "kernels/kokkos/kernels.hpp"
#include "kernels/kokkos/lanes.hpp"

namespace gpumuster::kokkos {
namespace detail {

using exact::Accumulator;

/// Enough to spread the atomics, and for no word to take 2^31 terms of a 2^38-element vector.
constexpr Index most_copies = 512;

struct AtomicSink {
  Accumulator* target;

  KOKKOS_INLINE_FUNCTION void operator()(int word, std::int64_t amount) const {
    Kokkos::atomic_add(&target->words[word], amount);
  }
};

template <class T, Terms Kind>
struct AddLaneExactly {
  Lanes<T, Kind> lanes;
  Accumulator* copies;

  KOKKOS_INLINE_FUNCTION void operator()(Index lane) const {
    exact::RunningSum<AtomicSink> sum{{copies + lane % most_copies}};
    lanes.add_to(sum, lane);
    sum.flush();
  }
};

struct AddCopies {
  const Accumulator* copies;
  Index count;
  Accumulator* total;

  KOKKOS_INLINE_FUNCTION void operator()(
      const Kokkos::TeamPolicy<Execution>::member_type& team) const {
    const int word = team.league_rank();
    std::int64_t sum = 0;
    Kokkos::parallel_reduce(
        Kokkos::TeamThreadRange(team, count),
        [&](Index copy, std::int64_t& part) { part += copies[copy].carried(word); }, sum);
    Kokkos::single(Kokkos::PerTeam(team), [&] { total->words[word] = sum; });
  }
};

struct ClearCopies {
  Accumulator* copies;

  KOKKOS_INLINE_FUNCTION void operator()(Index i) const {
    copies[i / Accumulator::word_count].words[i % Accumulator::word_count] = 0;
  }
};

template <class T, Terms Kind>
class ExactReduction final : public Reduction<T> {
 public:
  explicit ExactReduction(const Space& space) : space_(space.instance) {}

  void enqueue(const T* x, const T* y, Index length) override {
    const Lanes<T, Kind> lanes(x, y, length, space_.concurrency());
    const Index used = std::min(lanes.count(), most_copies);
    Kokkos::parallel_for("gpumuster::clear", Range(space_, 0, used * Accumulator::word_count),
                         ClearCopies{copies_.data()});
    Kokkos::parallel_for("gpumuster::reduce_exactly", Range(space_, 0, lanes.count()),
                         AddLaneExactly<T, Kind>{lanes, copies_.data()});
    Kokkos::parallel_for(
        "gpumuster::add_copies",
        Kokkos::TeamPolicy<Execution>(space_, Accumulator::word_count, Kokkos::AUTO),
        AddCopies{copies_.data(), used, total_.data()});
  }

  Total wait() override {
    Kokkos::deep_copy(space_, result_, total_);
    space_.fence();
    return result_();
  }

 private:
  Execution space_;
  Kokkos::View<Accumulator*, Memory> copies_{"accumulators", most_copies};
  Kokkos::View<Accumulator, Memory> total_{"total"};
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
