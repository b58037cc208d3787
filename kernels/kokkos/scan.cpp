// A prefix sum in three passes: sum each chunk, scan those sums, scan each chunk from its sum.
// A thread's vector lanes take a chunk in 16-byte packs. On a GPU that reads the input twice at
// full bandwidth, where a parallel_scan over single elements reaches a third of it.
#include "kernels/kokkos/kernels.hpp"
#include "kernels/kokkos/space.hpp"
#include "kernels/rounded_sum.hpp"

namespace gpumuster::kokkos {
namespace detail {

using Teams = Kokkos::TeamPolicy<Execution>;

constexpr int chunk_packs = 256;
constexpr int team_size = on_host ? 1 : 4;
constexpr int vector_length = on_host ? 1 : 32;

template <class T>
struct Chunks {
  struct Sum {};
  struct ScanEach {};

  const T* input;
  T* output;
  Index length;
  double* sums;

  [[nodiscard]] KOKKOS_INLINE_FUNCTION Pack<T> load(Index pack) const {
    Pack<T> loaded[1] = {};
    load_packs<false>(input, length, pack, 1, loaded);
    return loaded[0];
  }

  KOKKOS_INLINE_FUNCTION static Index chunk_of(const Teams::member_type& team) {
    return Index{team.league_rank()} * team_size + team.team_rank();
  }

  KOKKOS_INLINE_FUNCTION void operator()(Sum /*pass*/, const Teams::member_type& team) const {
    const Index chunk = chunk_of(team);
    double total = 0;
    Kokkos::parallel_reduce(
        Kokkos::ThreadVectorRange(team, chunk_packs),
        [&](int i, double& part) {
          RoundedSum sum{part};
          sum.add(load(chunk * chunk_packs + i).values);
          part = sum.total;
        },
        total);
    Kokkos::single(Kokkos::PerThread(team), [&] { sums[chunk] = total; });
  }

  KOKKOS_INLINE_FUNCTION void operator()(ScanEach /*pass*/, const Teams::member_type& team) const {
    const Index chunk = chunk_of(team);
    const double before = sums[chunk];
    Kokkos::parallel_scan(Kokkos::ThreadVectorRange(team, chunk_packs),
                          [&](int i, double& running, bool final) {
                            Pack<T> pack = load(chunk * chunk_packs + i);
                            for (T& value : pack.values) {
                              running += value;
                              value = static_cast<T>(before + running);
                            }
                            if (final) {
                              store_clipped(output, length, chunk * chunk_packs + i, pack);
                            }
                          });
  }
};

struct ScanSums {
  double* sums;

  KOKKOS_INLINE_FUNCTION void operator()(Index chunk, double& running, bool final) const {
    const double own = sums[chunk];
    if (final) {
      sums[chunk] = running;
    }
    running += own;
  }
};

template <class T>
class ChunkedScan final : public Scan<T> {
 public:
  ChunkedScan(const Space& space, Index length)
      : space_(space.instance),
        length_(length),
        teams_(static_cast<int>(divide_up(length, Index{team_size} * chunk_packs * Pack<T>::size))),
        sums_("chunk sums", static_cast<std::size_t>(teams_) * team_size) {}

  void enqueue(const T* input, T* output) override {
    const Chunks<T> chunks{input, output, length_, sums_.data()};
    Kokkos::parallel_for("gpumuster::sum_chunks", teams<typename Chunks<T>::Sum>(), chunks);
    Kokkos::parallel_scan("gpumuster::scan_sums", Range(space_, 0, Index{teams_} * team_size),
                          ScanSums{sums_.data()});
    Kokkos::parallel_for("gpumuster::scan_chunks", teams<typename Chunks<T>::ScanEach>(), chunks);
  }

 private:
  template <class Pass>
  [[nodiscard]] Kokkos::TeamPolicy<Execution, Pass> teams() const {
    return {space_, teams_, team_size, vector_length};
  }

  Execution space_;
  Index length_;
  int teams_;
  Kokkos::View<double*, Memory> sums_;
};

}  // namespace detail

template <class T>
std::unique_ptr<Scan<T>> make_scan(const Space& space, Index length) {
  return std::make_unique<detail::ChunkedScan<T>>(space, length);
}

template std::unique_ptr<Scan<float>> make_scan(const Space&, Index);
template std::unique_ptr<Scan<double>> make_scan(const Space&, Index);

}  // namespace gpumuster::kokkos
