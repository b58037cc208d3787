// Sum and dot product in one launch: each block leaves a partial sum, and the last adds them up.
#include "kernels/cuda/collectives.cuh"
#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/kernels.hpp"
#include "kernels/cuda/mailbox.hpp"
#include "kernels/cuda/tiles.cuh"
#include "kernels/rounded_sum.hpp"

namespace gpumuster::cuda {
namespace {

constexpr int threads = 512;

template <class T, Terms Kind>
__global__ void __launch_bounds__(threads)
    reduce(const T* __restrict__ x, const T* __restrict__ y, Index length, double* partials,
           unsigned* arrivals, double* result) {
  RoundedSum sum;
  Tiles<T, Kind, threads>::add_to(sum, x, y, length);
  double total = block_sum<threads>(sum.total);
  if (gridDim.x > 1) {
    if (threadIdx.x == 0) {
      partials[blockIdx.x] = total;
    }
    if (!arrives_last(arrivals)) {
      return;
    }
    // By block number, so the order does not depend on which block came last.
    total = 0;
    for (unsigned block = threadIdx.x; block < gridDim.x; block += threads) {
      total += __ldcg(partials + block);
    }
    total = block_sum<threads>(total);
  }
  if (threadIdx.x == 0) {
    *result = total;
  }
}

constexpr int short_threads = 256;
constexpr int short_packs = 4;

template <int N>
__device__ __forceinline__ double pairwise_sum(const double* terms) {
  if constexpr (N == 1) {
    return *terms;
  } else {
    return pairwise_sum<N / 2>(terms) + pairwise_sum<N / 2>(terms + N / 2);
  }
}

/// One block's worth of whole packs. All that counts here is the longest chain of instructions.
template <class T>
__global__ void __launch_bounds__(short_threads)
    sum_short(const Pack<T>* __restrict__ x, unsigned packs, double* result) {
  constexpr int warps = short_threads / warp_size;
  __shared__ double warp_totals[warps];
  double terms[short_packs * Pack<T>::size];
#pragma unroll
  for (int row = 0; row < short_packs; ++row) {
    const unsigned at = threadIdx.x + row * short_threads;
    const Pack<T> pack = at < packs ? x[at] : Pack<T>{};
#pragma unroll
    for (int i = 0; i < Pack<T>::size; ++i) {
      terms[row * Pack<T>::size + i] = pack.values[i];
    }
  }
  const double total = warp_sum(pairwise_sum<short_packs * Pack<T>::size>(terms));
  if (lane_index() == 0) {
    warp_totals[warp_index()] = total;
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    *result = pairwise_sum<warps>(warp_totals);
  }
}

template <class T, Terms Kind>
class RoundedReduction final : public Reduction<T> {
 public:
  explicit RoundedReduction(cudaStream_t stream)
      : stream_(stream),
        resident_(resident_blocks(reduce<T, Kind>, threads)),
        partials_(allocate<double>(std::size_t{most_waves} * resident_)),
        arrivals_(allocate_zeroed<unsigned>(1, stream)) {}

  void enqueue(const T* x, const T* y, Index length) override {
    const Index packs = length / Pack<T>::size;
    if (Kind == Terms::values && packs <= Index{short_threads} * short_packs &&
        length % Pack<T>::size == 0) {
      sum_short<<<1, short_threads, 0, stream_>>>(reinterpret_cast<const Pack<T>*>(x),
                                                  static_cast<unsigned>(packs), result_.open());
    } else {
      reduce<T, Kind><<<blocks(length), threads, 0, stream_>>>(x, y, length, partials_.get(),
                                                               arrivals_.get(), result_.open());
    }
    check_launch("reduce");
  }

  Total wait() override { return result_.wait(stream_); }

 private:
  static constexpr int most_waves = 16;

  /// Many waves of blocks even out fast and slow multiprocessors, but each block ends in a fence
  /// and an atomic, which only a long vector repays.
  [[nodiscard]] int blocks(Index length) const {
    constexpr Index tile = Tiles<T, Kind, threads>::elements;
    const bool is_long = length >= 3 * tile * most_waves * resident_;
    return blocks_for(length, tile, is_long ? most_waves * resident_ : resident_);
  }

  cudaStream_t stream_;
  int resident_;
  DeviceMemory<double> partials_;
  DeviceMemory<unsigned> arrivals_;
  Mailbox result_;
};

}  // namespace

template <class T>
std::unique_ptr<Reduction<T>> make_reduction(StreamHandle stream, Terms terms) {
  if (terms == Terms::values) {
    return std::make_unique<RoundedReduction<T, Terms::values>>(stream);
  }
  return std::make_unique<RoundedReduction<T, Terms::products>>(stream);
}

template std::unique_ptr<Reduction<float>> make_reduction(StreamHandle, Terms);
template std::unique_ptr<Reduction<double>> make_reduction(StreamHandle, Terms);

}  // namespace gpumuster::cuda
