// What the instruction tasks share. A task executes each of its instructions once a round, on new
// operands, and folds every result into a hash. Nothing in the hash may depend on an address, or on
// the order in which warps run: every multiprocessor must give the same.
#pragma once

#include "kernels/cuda/collectives.cuh"
#include "kernels/cuda/sm/report.cuh"
#include "kernels/cuda/sm/runner.hpp"
#include "kernels/operands.hpp"

// Each executes PTX whose %0 is a result of that many bits, and folds it into the `bench`'s hash.
// PTX, since the compiler would simplify C++, and its functions differ between toolkits.
#define GPUMUSTER_FOLD(Bits, constraint, text, ...)                   \
  do {                                                                \
    Bits result = 0;                                                  \
    asm volatile(text : constraint(result) : __VA_ARGS__ : "memory"); \
    bench.fold(result);                                               \
  } while (false)
#define FOLD_16(text, ...) GPUMUSTER_FOLD(std::uint16_t, "=h", text, __VA_ARGS__)
#define FOLD_32(text, ...) GPUMUSTER_FOLD(std::uint32_t, "=r", text, __VA_ARGS__)
#define FOLD_64(text, ...) GPUMUSTER_FOLD(std::uint64_t, "=l", text, __VA_ARGS__)
// For PTX with no result.
#define EXECUTE(text, ...) asm volatile(text : : __VA_ARGS__ : "memory")

namespace gpumuster::cuda {

using units::Format;
using units::Range;

/// Each step can be undone, so only a second error can hide one. The rotation keeps errors in the
/// top bit from cancelling in pairs.
__device__ __forceinline__ std::uint32_t folded(std::uint32_t hash, std::uint32_t bits) {
  return ((hash << 7U) | (hash >> 25U)) * 0x9E3779B1U + bits;
}

/// One thread's state in an instruction task.
class Bench {
 public:
  __device__ Bench(units::Task task, TaskMemory memory)
      : memory_(memory), hash_(threadIdx.x), place_(task.seed * 0x632BE5ABU) {}

  __device__ void fold(std::uint32_t bits) { hash_ = folded(hash_, bits); }
  __device__ void fold(std::uint16_t bits) { fold(std::uint32_t{bits}); }
  __device__ void fold(std::uint64_t bits) {
    fold(static_cast<std::uint32_t>(bits));
    fold(static_cast<std::uint32_t>(bits >> 32U));
  }
  __device__ void fold(uint4 words) {
    fold(words.x);
    fold(words.y);
    fold(words.z);
    fold(words.w);
  }
  __device__ void end_round() {
    changeable_ = ~changeable_;
    fold(changeable_);
  }
  [[nodiscard]] __device__ std::uint32_t hash() const { return hash_; }

  /// A new number, which is the same in all threads.
  __device__ std::uint32_t next() { return place_ = place_ * 1664525U + 1013904223U; }

  /// Where a new slab's worth of the table starts, in steps of 16 bytes. All threads get the same.
  __device__ unsigned next_place(Format format, Range range) {
    return units::section_start(format, range) / 4 + (next() >> (32 - units::place_bits));
  }
  __device__ const uint4* next_operands(Format format, Range range) {
    return operands() + next_place(format, range);
  }
  [[nodiscard]] __device__ const uint4* operands() const {
    return reinterpret_cast<const uint4*>(memory_.operands);
  }
  [[nodiscard]] __device__ cudaTextureObject_t operands_as_texture() const {
    return memory_.texture;
  }

  /// Four words, or two doubles. In half of the rounds they get other mantissas than the table has.
  template <Format Of>
  __device__ uint4 draw(Range range = Range::whole) {
    const uint4 words = __ldg(operands() + (next_place(Of, range) + threadIdx.x));
    constexpr std::uint32_t mantissas = units::mantissa_mask(Of);
    const std::uint32_t change = next() & (mantissas & changeable_);
    const std::uint32_t of_odd_words = Of == Format::f64 ? 0 : change;
    const uint4 drawn{words.x ^ change, words.y ^ of_odd_words, words.z ^ change,
                      words.w ^ of_odd_words};
    // Rounding would hide an error in their last bits.
    fold(drawn);
    return drawn;
  }

  /// Which of all the blocks' slabs is this one's in that round.
  [[nodiscard]] __device__ static int slab_number(int round) {
    return static_cast<int>(blockIdx.x * slabs_of_block +
                            static_cast<unsigned>(round) % slabs_of_block);
  }
  [[nodiscard]] __device__ uint4* in_slab(int round, unsigned thread) const {
    return reinterpret_cast<uint4*>(memory_.slabs) + (slab_number(round) * units::threads + thread);
  }

 private:
  TaskMemory memory_;
  std::uint32_t hash_;
  std::uint32_t place_;
  std::uint32_t changeable_ = 0;
};

__device__ __forceinline__ std::uint64_t joined(std::uint32_t low, std::uint32_t high) {
  std::uint64_t both = 0;
  asm("mov.b64 %0, {%1, %2};" : "=l"(both) : "r"(low), "r"(high));
  return both;
}

/// The first three slabs of the block's shared memory, which every GPU has.
__device__ __forceinline__ uint4* shared_slab(unsigned number) {
  // The swizzled layouts repeat after 1,024 bytes.
  // NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): it is the block's own.
  extern __shared__ __align__(1024) uint4 shared_slabs[];
  return shared_slabs + number * units::threads;
}

__device__ __forceinline__ std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// A thread of another warp, and of another lane.
__device__ __forceinline__ unsigned opposite_thread() { return units::threads - 1 - threadIdx.x; }

/// Calls `work(bench, round)` for each round of the task, and reports the hashes.
template <class Work>
__device__ __forceinline__ void run_rounds(units::Task task, units::Report* reports,
                                           TaskMemory memory, Work work) {
  __builtin_assume(task.rounds > 0);
  Bench bench(task, memory);
#pragma unroll 1
  for (int round = 0; round < task.rounds; ++round) {
    work(bench, round);
    bench.end_round();
  }
  add_to_report(reports[blockIdx.x], scramble(joined(bench.hash(), threadIdx.x)));
}

/// The oldest architecture that the instruction tasks are built for.
constexpr int oldest_for_instructions = 75;

template <void (*Work)(Bench&, int)>
__global__ void __launch_bounds__(units::threads, 1)
    instruction_task([[maybe_unused]] units::Task task, int /*shared_words*/,
                     [[maybe_unused]] units::Report* reports, [[maybe_unused]] TaskMemory memory) {
#if __CUDA_ARCH__ >= 750
  run_rounds(task, reports, memory, [](Bench& bench, int round) { Work(bench, round); });
#endif
}

template <void (*Work)(Bench&, int)>
UnitKernel kernel_of(units::Unit unit) {
  return {unit, reinterpret_cast<const void*>(instruction_task<Work>), oldest_for_instructions};
}

}  // namespace gpumuster::cuda
