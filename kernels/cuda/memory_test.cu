#include <limits>

#include "kernels/cuda/collectives.cuh"
#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/memory_test.hpp"

namespace gpumuster::cuda {
namespace {

constexpr int threads = 256;
using Pair = Pack<std::uint64_t>;

__device__ std::uint64_t word_at(Index position, unsigned pattern) {
  const std::uint64_t word =
      scramble(static_cast<std::uint64_t>(position) + (std::uint64_t{pattern / 2 + 1} << 40U));
  return pattern % 2 == 0 ? word : ~word;
}

__global__ void write_pattern(Pair* pairs, Index count, unsigned pattern) {
  for (Index i = thread_in_grid(); i < count; i += threads_in_grid()) {
    pairs[i] = {{word_at(2 * i, pattern), word_at(2 * i + 1, pattern)}};
  }
}

__global__ void read_back(const Pair* pairs, Index count, unsigned pattern, Mismatches* found) {
  for (Index i = thread_in_grid(); i < count; i += threads_in_grid()) {
    const Pair pair = pairs[i];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const std::uint64_t written = word_at(2 * i + half, pattern);
      if (pair.values[half] != written && atomicAdd(&found->count, 1) == 0) {
        found->byte_offset = (2 * i + half) * sizeof(std::uint64_t);
        found->written = written;
        found->read = pair.values[half];
      }
    }
  }
}

int blocks(Index count) {
  return blocks_for(count / 2, Index{4} * threads, std::numeric_limits<int>::max());
}

}  // namespace

void enqueue_write_pattern(StreamHandle stream, std::uint64_t* words, Index count,
                           unsigned pattern) {
  write_pattern<<<blocks(count), threads, 0, stream>>>(reinterpret_cast<Pair*>(words), count / 2,
                                                       pattern);
  check_launch("write_pattern");
}

void enqueue_read_back(StreamHandle stream, const std::uint64_t* words, Index count,
                       unsigned pattern, Mismatches* found) {
  read_back<<<blocks(count), threads, 0, stream>>>(reinterpret_cast<const Pair*>(words), count / 2,
                                                   pattern, found);
  check_launch("read_back");
}

}  // namespace gpumuster::cuda
