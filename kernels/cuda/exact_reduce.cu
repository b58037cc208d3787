// Exact sum and dot product in one launch. Threads add in registers, spill to their block's
// accumulator in shared memory, and the blocks add theirs to one in global memory.
#include <limits>

#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/kernels.hpp"
#include "kernels/cuda/resident_reduction.hpp"
#include "kernels/cuda/short_sum.cuh"
#include "kernels/cuda/tiles.cuh"
#include "kernels/exact/block_accumulator.hpp"
#include "kernels/exact/float_bins.hpp"
#include "kernels/exact/running_sum.hpp"

namespace gpumuster::cuda {
namespace {

using exact::Accumulator;

struct Atomics {
  __device__ static std::uint32_t add(std::uint32_t* word, std::uint32_t amount) {
    return atomicAdd(word, amount);
  }
  __device__ static std::uint64_t add(std::uint64_t* word, std::uint64_t amount) {
    return atomicAdd(reinterpret_cast<unsigned long long*>(word), amount);
  }
  __device__ static void count(std::uint32_t* word) { atomicInc(word, ~0U); }
};

template <class T, Terms Kind, int Threads>
using Shared = exact::BlockAccumulator<exact::Reach<T, Kind>, Threads, Atomics>;

/// With more threads, the bins would not fit into the shared memory that every GPU gives a block.
constexpr int threads = 256;

template <class Sink>
__device__ __forceinline__ void hand_in(const Sink& sink, std::uint64_t* grid_words,
                                        Accumulator* result) {
  __syncthreads();
  sink.hand_in(gridDim.x, grid_words, result, [] { __syncthreads(); });
}

template <class T, Terms Kind>
__global__ void __launch_bounds__(threads, 3)
    reduce_exactly(const T* __restrict__ x, const T* __restrict__ y, Index length,
                   std::uint64_t* grid_words, Accumulator* result) {
  using Block = Shared<T, Kind, threads>;
  __shared__ typename Block::Storage storage;
  const Block block{&storage, threadIdx.x};
  block.clear();
  __syncthreads();
  if constexpr (sizeof(T) == 4 && Kind == Terms::values) {
    using Binned = exact::FloatBins<Block, threads>;
    __shared__ typename Binned::Bins bins;
    exact::RunningSum<Binned> sum{{block, &bins[0][threadIdx.x]}};
    Tiles<T, Kind, threads>::template add_to<true>(sum, x, y, length);
    sum.sink.flush();
    sum.flush();
  } else {
    exact::RunningSum<Block> sum{block};
    Tiles<T, Kind, threads>::template add_to<true>(sum, x, y, length);
    sum.flush();
  }
  hand_in(block, grid_words, result);
}

/// A sum that comes out the same when rounded up and when rounded down is exact. Most short sums of
/// floats are, as doubles, and so are those of each half of doubles' mantissas.
template <class T>
struct ShortResult {
  static constexpr int parts = sizeof(T) / 4;
  /// For each part, its sum rounded up, and minus its sum rounded down.
  alignas(32) double bounds[2 * parts];
  /// Stored only where those differ.
  Accumulator digits;
};

/// Gives all threads whether the bounds are the exact sum.
template <class T>
__device__ __forceinline__ bool store_bounds(const T (&values)[short_share<T>], double* result) {
  constexpr int bounds = 2 * ShortResult<T>::parts;
  __shared__ alignas(16) double of_warps[bounds][short_warps];
  const auto add_part = [&](int first, const auto& terms) {
    const double up = warp_total<Rounding::up>(terms);
    const double down = warp_total<Rounding::down>(terms);
    if (lane_index() == 0) {
      of_warps[first][warp_index()] = up;
      of_warps[first + 1][warp_index()] = -down;
    }
  };
  if constexpr (bounds == 2) {
    add_part(0, values);
  } else {
    double high[short_share<T>];
    double low[short_share<T>];
#pragma unroll
    for (int i = 0; i < short_share<T>; ++i) {
      high[i] = bit_cast<double>(bit_cast<std::uint64_t>(values[i]) >> 27U << 27U);
      low[i] = values[i] - high[i];
    }
    add_part(0, high);
    add_part(2, low);
  }
  __syncthreads();
  // Every warp does this, which is quicker than a second barrier.
  const double bound = pairwise_sum<Rounding::up, short_warps>(of_warps[threadIdx.x % bounds]);
  if (threadIdx.x < bounds) {
    result[threadIdx.x] = bound;
  }
  // Infinities leave a NaN.
  const double gap = bound + __shfl_xor_sync(whole_warp, bound, 1);
  return __all_sync(whole_warp, static_cast<int>(gap == 0)) != 0;
}

/// With fewer registers than one block may have, the compiler converts some floats twice.
template <class T, bool IsWhole>
__global__ void __launch_bounds__(short_threads, 1)
    sum_short_exactly(const T* __restrict__ x, unsigned length, ShortResult<T>* result) {
  T values[short_share<T>];
  load_short<IsWhole>(x, length, values);
  if (store_bounds(values, result->bounds)) {
    return;
  }
  using Block = Shared<T, Terms::values, short_threads>;
  __shared__ typename Block::Storage storage;
  const Block block{&storage, threadIdx.x};
  block.clear();
  __syncthreads();
  exact::deposit(values, block);
  hand_in(block, nullptr, &result->digits);
}

template <class T, Terms Kind>
class ExactReduction final : public ResidentReduction<T> {
 public:
  explicit ExactReduction(cudaStream_t stream)
      : stream_(stream),
        resident_(resident_blocks(reduce_exactly<T, Kind>, threads)),
        grid_words_(allocate_zeroed<std::uint64_t>(Accumulator::word_count, stream)) {
    *result_ = {};
  }

  void enqueue(const T* x, const T* y, Index length) override {
    // Were the kernel to store nothing, the last call's answer must not pass for this one's.
    result_->bounds[0] = std::numeric_limits<double>::quiet_NaN();
    result_->digits.words[Accumulator::not_numbers] = 1;
    if (constexpr int most = short_threads * short_share<T>;
        Kind == Terms::values && length <= most) {
      const auto kernel = length == most ? sum_short_exactly<T, true> : sum_short_exactly<T, false>;
      kernel<<<1, short_threads, 0, stream_>>>(x, static_cast<unsigned>(length), result_.get());
      check_launch("sum_short_exactly");
    } else {
      launch(&result_->digits, x, y, length);
    }
  }

  void enqueue_into(void* result, const T* x, const T* y, Index length) override {
    check(cudaMemsetAsync(result, 0, Accumulator::digit_count * sizeof(std::int64_t), stream_),
          "cudaMemsetAsync");
    launch(static_cast<Accumulator*>(result), x, y, length);
  }

  Total wait() override {
    synchronize(stream_);
    Accumulator total{};
    for (int first = 0; first < 2 * ShortResult<T>::parts; first += 2) {
      if (result_->bounds[first] + result_->bounds[first + 1] != 0) {
        return result_->digits;
      }
      exact::deposit_finite(result_->bounds[first], total);
    }
    return total;
  }

 private:
  /// The digits that such terms cannot reach must be zero already.
  void launch(Accumulator* result, const T* x, const T* y, Index length) {
    const int most = std::max(resident_, exact::fewest_blocks(length));
    reduce_exactly<T, Kind>
        <<<blocks_for(length, Tiles<T, Kind, threads>::elements, most), threads, 0, stream_>>>(
            x, y, length, grid_words_.get(), result);
    check_launch("reduce_exactly");
  }

  cudaStream_t stream_;
  int resident_;
  DeviceMemory<std::uint64_t> grid_words_;
  PinnedMemory<ShortResult<T>> result_ = allocate_pinned<ShortResult<T>>();
};

}  // namespace

template <class T>
std::unique_ptr<ResidentReduction<T>> make_exact_resident_reduction(StreamHandle stream,
                                                                    Terms terms) {
  if (terms == Terms::values) {
    return std::make_unique<ExactReduction<T, Terms::values>>(stream);
  }
  return std::make_unique<ExactReduction<T, Terms::products>>(stream);
}

template <class T>
std::unique_ptr<Reduction<T>> make_exact_reduction(StreamHandle stream, Terms terms) {
  return make_exact_resident_reduction<T>(stream, terms);
}

template std::unique_ptr<ResidentReduction<float>> make_exact_resident_reduction(StreamHandle,
                                                                                 Terms);
template std::unique_ptr<ResidentReduction<double>> make_exact_resident_reduction(StreamHandle,
                                                                                  Terms);
template std::unique_ptr<Reduction<float>> make_exact_reduction(StreamHandle, Terms);
template std::unique_ptr<Reduction<double>> make_exact_reduction(StreamHandle, Terms);

}  // namespace gpumuster::cuda
