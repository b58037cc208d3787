#include "kernels/cuda/collectives.cuh"
#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/instruments.hpp"

namespace gpumuster::cuda {
namespace {

__device__ std::int64_t nanoseconds_now() {
  std::int64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void gate(volatile GateFlags* flags, std::int64_t limit) {
  const std::int64_t start = nanoseconds_now();
  while (flags->open == 0) {
    if (nanoseconds_now() - start > limit) {
      flags->timed_out = 1;
      return;
    }
  }
}

__global__ void read_through(uint4* zeros, Index count) {
  unsigned seen = 0;
  for (Index i = thread_in_grid(); i < count; i += threads_in_grid()) {
    const uint4 word = zeros[i];
    seen |= word.x | word.y | word.z | word.w;
  }
  // Never true, but the compiler cannot know, and so keeps the loads.
  if (seen != 0) {
    zeros->x = 0;
  }
}

__global__ void spin(std::int64_t duration) {
  const std::int64_t start = nanoseconds_now();
  while (nanoseconds_now() - start < duration) {
  }
}

__global__ void empty() {}

__global__ void count_launch(unsigned* counter) { ++*counter; }

}  // namespace

void enqueue_gate(StreamHandle stream, volatile GateFlags* flags, std::int64_t limit_nanoseconds) {
  gate<<<1, 1, 0, stream>>>(flags, limit_nanoseconds);
  check_launch("gate");
}

void enqueue_read_through(StreamHandle stream, void* zeros, std::size_t bytes) {
  constexpr int threads = 256;
  const auto count = static_cast<Index>(bytes / sizeof(uint4));
  read_through<<<blocks_for(count, threads, 1 << 16), threads, 0, stream>>>(
      static_cast<uint4*>(zeros), count);
  check_launch("read_through");
}

void enqueue_spin(StreamHandle stream, std::int64_t nanoseconds) {
  spin<<<1, 1, 0, stream>>>(nanoseconds);
  check_launch("spin");
}

void enqueue_empty(StreamHandle stream) {
  empty<<<1, 1, 0, stream>>>();
  check_launch("empty");
}

void enqueue_count(StreamHandle stream, unsigned* counter) {
  count_launch<<<1, 1, 0, stream>>>(counter);
  check_launch("count_launch");
}

void load_instruments() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, empty), "cudaFuncGetAttributes");
}

}  // namespace gpumuster::cuda
