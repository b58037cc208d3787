// Exact sum and dot product in one launch. Threads add in registers, spill to their block's
// accumulator in shared memory, and the blocks add theirs to one in global memory.
#include "kernels/cuda/collectives.cuh"
#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/kernels.hpp"
#include "kernels/cuda/resident_reduction.hpp"
#include "kernels/cuda/tiles.cuh"
#include "kernels/exact/block_accumulator.hpp"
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

/// A thread's sum, with its block's accumulator behind it.
template <class T, Terms Kind, int Threads>
class BlockSum {
 public:
  using Shared = exact::BlockAccumulator<exact::Reach<T, Kind>, Threads, Atomics>;

  __device__ explicit BlockSum(typename Shared::Storage& storage) : sum{{&storage, threadIdx.x}} {
    sum.sink.clear();
    __syncthreads();
  }

  __device__ __forceinline__ void hand_in(unsigned blocks, std::uint64_t* grid_words,
                                          Accumulator* result) {
    sum.flush();
    __syncthreads();
    sum.sink.hand_in(blocks, grid_words, result, [] { __syncthreads(); });
  }

  exact::RunningSum<Shared> sum;
};

constexpr int threads = 512;

template <class T, Terms Kind>
__global__ void __launch_bounds__(threads, 2)
    reduce_exactly(const T* __restrict__ x, const T* __restrict__ y, Index length,
                   std::uint64_t* grid_words, Accumulator* result) {
  using Block = BlockSum<T, Kind, threads>;
  __shared__ typename Block::Shared::Storage storage;
  Block block(storage);
  Tiles<T, Kind, threads>::add_to(block.sum, x, y, length);
  block.hand_in(gridDim.x, grid_words, result);
}

constexpr int short_threads = 256;

/// One block's worth of elements. The accumulator is cleared while they are on their way.
template <class T>
__global__ void __launch_bounds__(short_threads)
    sum_short_exactly(const T* __restrict__ x, Index length, Accumulator* result) {
  using Block = BlockSum<T, Terms::values, short_threads>;
  using Loads = typename Tiles<T, Terms::values, short_threads>::Loads;
  __shared__ typename Block::Shared::Storage storage;
  T values[Loads::size];
  Loads{x, nullptr, length}.template load<false>(x, threadIdx.x, short_threads, values);
  Block block(storage);
  block.sum.add(values);
  block.hand_in(1, nullptr, result);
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
    result_->words[Accumulator::not_numbers] = 1;
    launch(result_.get(), x, y, length);
  }

  void enqueue_into(void* result, const T* x, const T* y, Index length) override {
    check(cudaMemsetAsync(result, 0, Accumulator::digit_count * sizeof(std::int64_t), stream_),
          "cudaMemsetAsync");
    launch(static_cast<Accumulator*>(result), x, y, length);
  }

  Total wait() override {
    synchronize(stream_);
    return *result_;
  }

 private:
  /// The digits that such terms cannot reach must be zero already.
  void launch(Accumulator* result, const T* x, const T* y, Index length) {
    if (Kind == Terms::values && length <= Tiles<T, Kind, short_threads>::elements) {
      sum_short_exactly<<<1, short_threads, 0, stream_>>>(x, length, result);
    } else {
      const int most = std::max(resident_, exact::fewest_blocks(length));
      reduce_exactly<T, Kind>
          <<<blocks_for(length, Tiles<T, Kind, threads>::elements, most), threads, 0, stream_>>>(
              x, y, length, grid_words_.get(), result);
    }
    check_launch("reduce_exactly");
  }

  cudaStream_t stream_;
  int resident_;
  DeviceMemory<std::uint64_t> grid_words_;
  PinnedMemory<Accumulator> result_ = allocate_pinned<Accumulator>();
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
