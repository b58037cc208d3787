// Loads, stores and atomic operations of every width, on each path to memory. An atomic operation
// whose order would show works on the thread's own words.
#include "kernels/cuda/sm/bench.cuh"

namespace gpumuster::cuda {
namespace {

using units::Unit;

__device__ __forceinline__ void shared_accesses(Bench& bench, int /*round*/) {
  const uint4 in = bench.draw<Format::integer>(Range::moderate);
  uint4* slab = shared_slab(0);
  const std::uint32_t own = shared_address(slab + threadIdx.x);
  const std::uint32_t other = shared_address(slab + opposite_thread());
  __syncthreads();
  slab[threadIdx.x] = in;
  __syncthreads();
  bench.fold(slab[opposite_thread()]);
  FOLD_64("ld.volatile.shared.b64 %0, [%1 + 8];", "r"(other));
  FOLD_32("ld.volatile.shared.u16 %0, [%1 + 2];", "r"(other));
  FOLD_32("ld.volatile.shared.s8 %0, [%1 + 5];", "r"(other));
  uint4 tile{};
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(tile.x), "=r"(tile.y), "=r"(tile.z), "=r"(tile.w)
               : "r"(other)
               : "memory");
  bench.fold(tile);
  FOLD_32("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];", "r"(other));
  __syncthreads();

  EXECUTE("st.volatile.shared.u8 [%0 + 1], %1;", "r"(own), "r"(in.z));
  EXECUTE("st.volatile.shared.u16 [%0 + 6], %1;", "r"(own), "r"(in.w));
  FOLD_32("atom.shared.add.u32 %0, [%1], %2;", "r"(own), "r"(in.y));
  FOLD_32("atom.shared.max.s32 %0, [%1 + 4], %2;", "r"(own), "r"(in.z));
  FOLD_32("atom.shared.xor.b32 %0, [%1 + 8], %2;", "r"(own), "r"(in.x));
  FOLD_32("atom.shared.cas.b32 %0, [%1 + 12], %2, %3;", "r"(own), "r"(in.w), "r"(in.x));
  FOLD_64("atom.shared.exch.b64 %0, [%1 + 8], %2;", "r"(own), "l"(joined(in.y, in.z)));
  __syncthreads();
  // Eight warps add to each word.
  EXECUTE("red.shared.add.u32 [%0], %1;", "r"(shared_address(slab + threadIdx.x % 128)), "r"(in.x));
  __syncthreads();
  bench.fold(slab[opposite_thread()]);

#if __CUDA_ARCH__ >= 800
  uint4* copied = shared_slab(2);
  const uint4* source = bench.next_operands(Format::integer, Range::moderate) + threadIdx.x;
  EXECUTE("cp.async.cg.shared.global [%0], [%1], 16; cp.async.commit_group; cp.async.wait_group 0;",
          "r"(shared_address(copied + threadIdx.x)), "l"(__cvta_generic_to_global(source)));
  __syncthreads();
  bench.fold(copied[opposite_thread()]);
#endif
#if __CUDA_ARCH__ >= 900
  __syncthreads();
  EXECUTE("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};", "r"(own),
          "r"(in.x), "r"(in.y), "r"(in.z), "r"(in.w));
  __syncthreads();
  bench.fold(slab[opposite_thread()]);
#endif
}

__device__ __forceinline__ uint4 through_l1(std::uint64_t address) {
  uint4 words{};
  asm volatile("ld.global.ca.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "l"(address)
               : "memory");
  return words;
}

/// A slab fits into what the shared memory leaves of L1, so its second reading comes from there.
__device__ __forceinline__ void global_accesses(Bench& bench, int round) {
  const uint4 in = bench.draw<Format::integer>(Range::moderate);
  uint4* own_words = bench.in_slab(round, threadIdx.x);
  const uint4* other_words = bench.in_slab(round, opposite_thread());
  const std::uint64_t own = __cvta_generic_to_global(own_words);
  const std::uint64_t other = __cvta_generic_to_global(other_words);
  *own_words = in;
  __syncthreads();
  bench.fold(__ldcg(other_words));
  bench.fold(through_l1(other));
  __syncthreads();
  bench.fold(through_l1(own));
  FOLD_64("ld.global.ca.b64 %0, [%1 + 8];", "l"(other));
  FOLD_32("ld.global.cs.u16 %0, [%1 + 2];", "l"(other));
  FOLD_32("ld.global.cv.s8 %0, [%1 + 5];", "l"(other));
  __syncthreads();

  EXECUTE("st.global.u8 [%0 + 1], %1;", "l"(own), "r"(in.z));
  EXECUTE("st.global.cs.u16 [%0 + 6], %1;", "l"(own), "r"(in.w));
  FOLD_32("atom.global.add.u32 %0, [%1], %2;", "l"(own), "r"(in.y));
  FOLD_32("atom.global.min.s32 %0, [%1 + 4], %2;", "l"(own), "r"(in.z));
  FOLD_32("atom.global.cas.b32 %0, [%1 + 12], %2, %3;", "l"(own), "r"(in.w), "r"(in.x));
  FOLD_64("atom.global.add.u64 %0, [%1 + 8], %2;", "l"(own), "l"(joined(in.y, in.z)));
  EXECUTE("fence.acq_rel.gpu; prefetch.global.L2 [%0];", "l"(own));
  bench.fold(__ldcg(own_words));

  const uint4 floats = bench.draw<Format::f32>();
  const uint4 doubles = bench.draw<Format::f64>();
  EXECUTE("st.global.cg.v4.b32 [%0], {%1, %2, %3, %4};", "l"(own), "r"(floats.x), "r"(floats.y),
          "r"(doubles.x), "r"(doubles.y));
  EXECUTE("red.global.add.f32 [%0], %1;", "l"(own), "r"(floats.z));
  EXECUTE("red.global.add.noftz.f16x2 [%0 + 4], %1;", "l"(own), "r"(floats.w));
  EXECUTE("red.global.add.f64 [%0 + 8], %1;", "l"(own), "l"(joined(doubles.z, doubles.w)));
#if __CUDA_ARCH__ >= 900
  EXECUTE("red.global.add.noftz.bf16x2 [%0 + 4], %1;", "l"(own), "r"(floats.z));
#endif
  __threadfence();
  bench.fold(__ldcg(own_words));

  // Only the hardware can tell which memory this is in.
  const uint4* either = in.x < in.y ? own_words : shared_slab(0) + threadIdx.x;
  EXECUTE("st.volatile.b32 [%0], %1;", "l"(either), "r"(in.z));
  FOLD_32("atom.xor.b32 %0, [%1], %2;", "l"(either), "r"(in.w));
  FOLD_32("ld.volatile.b32 %0, [%1];", "l"(either));
  FOLD_32("{ .reg .pred p; isspacep.shared p, %1; selp.b32 %0, %2, %3, p; }", "l"(either),
          "r"(in.z), "r"(in.w));
}

/// Twice the first level of the constant cache, and more.
struct ConstantWords {
  static constexpr unsigned bits = 11;
  std::uint32_t words[1U << bits]{};

  constexpr ConstantWords() {
    std::uint32_t word = 1;
    for (std::uint32_t& each : words) {
      each = word = (word ^ (word >> 15U)) * 0x85EBCA6BU + 1;
    }
  }
};
__constant__ const ConstantWords constant_words;

__device__ __forceinline__ void constant_accesses(Bench& bench, int /*round*/) {
  constexpr unsigned shift = 32 - ConstantWords::bits;
  bench.fold(constant_words.words[bench.next() >> shift]);
  // Lanes that differ take turns, so a warp reads only four words.
  bench.fold(constant_words.words[(bench.next() * (threadIdx.x / 8 * 2 + 1)) >> shift]);
}

__device__ __forceinline__ void local_accesses(Bench& bench, int /*round*/) {
  constexpr unsigned bits = 4;
  std::uint32_t words[1U << bits];
#pragma unroll
  for (unsigned index = 0; index < 1U << bits; index += 4) {
    const uint4 in = bench.draw<Format::integer>(Range::moderate);
    words[index] = in.x;
    words[index + 1] = in.y;
    words[index + 2] = in.z;
    words[index + 3] = in.w;
  }
  // An index that is not known beforehand keeps the array out of the registers.
  const std::uint32_t first = bench.hash() >> (32 - bits);
  words[first] += bench.hash();
#pragma unroll
  for (unsigned index = 0; index < 1U << bits; ++index) {
    bench.fold(words[first ^ index]);
  }
}

__device__ __forceinline__ void texture_accesses(Bench& bench, int /*round*/) {
  const unsigned place = bench.next_place(Format::integer, Range::moderate) + threadIdx.x;
  bench.fold(tex1Dfetch<uint4>(bench.operands_as_texture(), static_cast<int>(place)));
}

}  // namespace

std::vector<UnitKernel> memory_path_kernels() {
  return {kernel_of<shared_accesses>(Unit::shared_accesses),
          kernel_of<global_accesses>(Unit::global_accesses),
          kernel_of<constant_accesses>(Unit::constant_accesses),
          kernel_of<local_accesses>(Unit::local_accesses),
          kernel_of<texture_accesses>(Unit::texture_accesses)};
}

}  // namespace gpumuster::cuda
