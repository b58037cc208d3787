// Sum and dot product in one launch: each block leaves a partial sum, and the last adds them up.
#include "kernels/cuda/collectives.cuh"
#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/kernels.hpp"
#include "kernels/cuda/mailbox.hpp"
#include "kernels/cuda/resident_reduction.hpp"
#include "kernels/cuda/short_sum.cuh"
#include "kernels/cuda/tile_totals.cuh"
#include "kernels/cuda/tiles.cuh"
#include "kernels/rounded_sum.hpp"

namespace gpumuster::cuda {
namespace {

constexpr int threads = 512;

/// The totals of all blocks, shared out among the calling block's threads by block number, so
/// that the order of additions never depends on which block finished when.
__device__ __forceinline__ double collect(TileTotals totals, unsigned blocks) {
  constexpr unsigned in_flight = 4;
  double sum = 0;
  for (unsigned first = threadIdx.x; first < blocks; first += in_flight * threads) {
    TaggedTotal seen[in_flight] = {};
#pragma unroll
    for (unsigned i = 0; i < in_flight; ++i) {
      if (first + i * threads < blocks) {
        seen[i] = totals.peek(first + i * threads);
      }
    }
#pragma unroll
    for (unsigned i = 0; i < in_flight; ++i) {
      if (first + i * threads < blocks) {
        sum += totals.await(first + i * threads, seen[i]);
      }
    }
  }
  return sum;
}

/// Only one block ever waits, so the others always have room to run.
template <class T, Terms Kind>
__global__ void __launch_bounds__(threads) reduce(const T* __restrict__ x, const T* __restrict__ y,
                                                  Index length, TileTotals totals, double* result) {
  RoundedSum sum;
  Tiles<T, Kind, threads>::add_to(sum, x, y, length);
  const unsigned last = gridDim.x - 1;
  if (blockIdx.x == last) {
    sum.total += collect(totals, last);
  }
  const double total = block_sum<threads>(sum.total);
  if (threadIdx.x == 0 && blockIdx.x == last) {
    *result = total;
  } else if (threadIdx.x == 0) {
    totals.publish(blockIdx.x, total);
  }
}

template <class T, bool IsWhole>
__global__ void __launch_bounds__(short_threads)
    sum_short(const T* __restrict__ x, unsigned length, double* result) {
  __shared__ double warp_totals[short_warps];
  T values[short_share<T>];
  load_short<IsWhole>(x, length, values);
  const double total = warp_total<Rounding::nearest>(values);
  if (lane_index() == 0) {
    warp_totals[warp_index()] = total;
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    *result = pairwise_sum<Rounding::nearest, short_warps>(warp_totals);
  }
}

template <class T, Terms Kind>
class RoundedReduction final : public ResidentReduction<T> {
 public:
  explicit RoundedReduction(cudaStream_t stream)
      : stream_(stream),
        resident_(resident_blocks(reduce<T, Kind>, threads)),
        totals_(allocate_zeroed<TaggedTotal>(std::size_t{most_waves} * resident_, stream)) {}

  void enqueue(const T* x, const T* y, Index length) override {
    enqueue_into(result_.open(), x, y, length);
  }

  void enqueue_into(void* result, const T* x, const T* y, Index length) override {
    auto* total = static_cast<double*>(result);
    if (constexpr int most = short_threads * short_share<T>;
        Kind == Terms::values && length <= most) {
      const auto kernel = length == most ? sum_short<T, true> : sum_short<T, false>;
      kernel<<<1, short_threads, 0, stream_>>>(x, static_cast<unsigned>(length), total);
    } else {
      launch_ = std::max(launch_ + 1, 1U);
      reduce<T, Kind><<<blocks(length), threads, 0, stream_>>>(
          x, y, length, TileTotals{totals_.get(), launch_}, total);
    }
    check_launch("reduce");
  }

  Total wait() override { return result_.wait(stream_); }

 private:
  static constexpr int most_waves = 16;

  /// Many waves of blocks even out fast and slow multiprocessors, but each block ends in a sum
  /// of its own, which only a long vector repays.
  [[nodiscard]] int blocks(Index length) const {
    constexpr Index tile = Tiles<T, Kind, threads>::elements;
    const bool is_long = length >= 3 * tile * most_waves * resident_;
    return blocks_for(length, tile, is_long ? most_waves * resident_ : resident_);
  }

  cudaStream_t stream_;
  int resident_;
  DeviceMemory<TaggedTotal> totals_;
  std::uint32_t launch_ = 0;
  Mailbox result_;
};

}  // namespace

template <class T>
std::unique_ptr<ResidentReduction<T>> make_resident_reduction(StreamHandle stream, Terms terms) {
  if (terms == Terms::values) {
    return std::make_unique<RoundedReduction<T, Terms::values>>(stream);
  }
  return std::make_unique<RoundedReduction<T, Terms::products>>(stream);
}

template <class T>
std::unique_ptr<Reduction<T>> make_reduction(StreamHandle stream, Terms terms) {
  return make_resident_reduction<T>(stream, terms);
}

template std::unique_ptr<ResidentReduction<float>> make_resident_reduction(StreamHandle, Terms);
template std::unique_ptr<ResidentReduction<double>> make_resident_reduction(StreamHandle, Terms);
template std::unique_ptr<Reduction<float>> make_reduction(StreamHandle, Terms);
template std::unique_ptr<Reduction<double>> make_reduction(StreamHandle, Terms);

}  // namespace gpumuster::cuda
