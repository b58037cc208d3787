// The tasks that keep one unit fully busy, so that its cycles can be compared too.
#include <cuda_fp16.h>
#include <mma.h>

#include "kernels/cuda/collectives.cuh"
#include "kernels/cuda/sm/report.cuh"
#include "kernels/cuda/sm/runner.hpp"

namespace gpumuster::cuda {
namespace {

using units::Task;
using units::Unit;

__device__ std::uint64_t write_and_read_back(Task task, volatile std::uint32_t* words, int count) {
  const int thread = static_cast<int>(threadIdx.x);
  std::uint64_t sum = 0;
#pragma unroll 1
  for (int round = 0; round < task.rounds; ++round) {
#pragma unroll 1
    for (int word = thread; word < count; word += units::threads) {
      words[word] = units::pattern_at(task.seed, round, word);
    }
    __syncthreads();
    // From the other end, so that another warp reads it than wrote it.
#pragma unroll 1
    for (int word = count - 1 - thread; word >= 0; word -= units::threads) {
      sum += units::weighted(words[word], round, word);
    }
    __syncthreads();
  }
  return sum;
}

__device__ std::uint64_t multiply_tiles([[maybe_unused]] Task task,
                                        [[maybe_unused]] __half* tiles) {
  std::uint64_t sum = 0;
#if __CUDA_ARCH__ >= 700
  namespace wmma = nvcuda::wmma;
  constexpr int side = units::tile_side;
#pragma unroll 1
  for (int index = static_cast<int>(threadIdx.x); index < units::tiles * units::tile_size;
       index += units::threads) {
    tiles[index] = __int2half_rn(units::tile_element(task.seed, index));
  }
  __syncthreads();
  for (int round = 0; round < task.rounds; ++round) {
    wmma::fragment<wmma::matrix_a, side, side, side, __half, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, side, side, side, __half, wmma::col_major> right;
    wmma::fragment<wmma::accumulator, side, side, side, float> total;
    wmma::fill_fragment(total, 0.0F);
#pragma unroll
    for (int product = 0; product < units::products_in_round; ++product) {
      wmma::load_matrix_sync(
          left, tiles + units::left_tile(warp_index(), product) * units::tile_size, side);
      wmma::load_matrix_sync(right, tiles + units::right_tile(round, product) * units::tile_size,
                             side);
      wmma::mma_sync(total, left, right, total);
    }
#pragma unroll
    for (const float element : total.x) {
      sum += units::of_element(element);
    }
  }
#endif
  return sum;
}

__device__ __forceinline__ void note_cycle(long long& cycle) {
  __syncthreads();
  if (threadIdx.x == 0) {
    cycle = clock64();
  }
}

template <Unit Which>
__global__ void __launch_bounds__(units::threads)
    test_unit(Task task, int shared_words, units::Report* reports) {
  // NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): it is the block's own.
  extern __shared__ __align__(32) std::uint32_t all_shared_memory[];
  units::Report& report = reports[blockIdx.x];
  __builtin_assume(task.rounds > 0);
  note_cycle(report.first_cycle);
  unsigned long long answer = 0;
  if constexpr (Which == Unit::shared_memory) {
    answer = write_and_read_back(task, all_shared_memory, shared_words);
  } else if constexpr (Which == Unit::tensor) {
    answer = multiply_tiles(task, reinterpret_cast<__half*>(all_shared_memory));
  } else {
    answer = units::own_part<Which>(task, static_cast<int>(threadIdx.x));
  }
  note_cycle(report.last_cycle);
  add_to_report(report, answer);
}

template <Unit Which>
UnitKernel kernel_of(int oldest = 0) {
  return {Which, reinterpret_cast<const void*>(test_unit<Which>), oldest};
}

}  // namespace

std::vector<UnitKernel> dense_kernels() {
  return {kernel_of<Unit::f32>(),      kernel_of<Unit::f64>(),
          kernel_of<Unit::integer>(),  kernel_of<Unit::special>(),
          kernel_of<Unit::tensor>(70), kernel_of<Unit::shared_memory>(),
          kernel_of<Unit::registers>()};
}

}  // namespace gpumuster::cuda
