// Hopper's matrix products, which four warps make together from shared memory. Its libraries use no
// others. This file is always built for sm_90a, since no other target has them.
#include "kernels/cuda/sm/bench.cuh"

// The accumulators are %0 to %7, and the descriptors of the tiles %8 and %9. A left tile in
// registers is %10 to %13.
#define MULTIPLY(shape_and_types, operands, Inputs, Sums)                                          \
  do {                                                                                             \
    const uint4 own = share<Format::Inputs>(bench, range);                                         \
    uint4 low = bench.draw<Format::Sums>(range);                                                   \
    uint4 high = bench.draw<Format::Sums>(range);                                                  \
    asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned." shape_and_types         \
                 " {%0, %1, %2, %3, %4, %5, %6, %7}, " operands                                    \
                 "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"             \
                 : "+r"(low.x), "+r"(low.y), "+r"(low.z), "+r"(low.w), "+r"(high.x), "+r"(high.y), \
                   "+r"(high.z), "+r"(high.w)                                                      \
                 : "l"(left), "l"(right), "r"(own.x), "r"(own.y), "r"(own.z), "r"(own.w)           \
                 : "memory");                                                                      \
    bench.fold(low);                                                                               \
    bench.fold(high);                                                                              \
  } while (false)

namespace gpumuster::cuda {
namespace {

/// Fills the first shared slab, for all warps' tensor cores to read. Gives the thread's part.
template <Format Of>
__device__ __forceinline__ uint4 share(Bench& bench, Range range) {
  const uint4 own = bench.draw<Of>(range);
  __syncthreads();
  shared_slab(0)[threadIdx.x] = own;
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  return own;
}

/// Of a tile that many times 16 bytes into the slab. Its rows have 128 bytes, and are swizzled in
/// eights.
__device__ __forceinline__ std::uint64_t descriptor(std::uint32_t offset) {
  constexpr std::uint32_t swizzle_128_bytes = 1U << 30U;
  constexpr std::uint32_t from_eight_rows_to_the_next = 1024 / 16;
  constexpr std::uint32_t leading_offset = 1U << 16U;
  return joined(leading_offset + shared_address(shared_slab(0)) / 16 + offset,
                swizzle_128_bytes | from_eight_rows_to_the_next);
}

__device__ __forceinline__ void warpgroup_products(Bench& bench, int round) {
  const Range range = round % 4 == 1 ? Range::whole : Range::moderate;
  // The left tile has 64 rows, and the right one 16. A product takes 32 bytes of each row.
  const std::uint32_t group = __shfl_sync(whole_warp, threadIdx.x / 128, 0);
  const std::uint64_t left = descriptor(group % 4 * 2);
  const std::uint64_t right = descriptor(512 + group / 4 * 128 + group % 4 * 2);
  // The tensor cores ignore some of their bits.
  bench.fold(left);
  bench.fold(right);
  MULTIPLY("m64n16k16.f32.f16.f16", "%8, %9, 1, 1, 1, 0, 0", f16, f32);
  MULTIPLY("m64n16k16.f32.bf16.bf16", "%8, %9, 1, -1, 1, 0, 0", bf16, f32);
  MULTIPLY("m64n16k16.f32.bf16.bf16", "{%10, %11, %12, %13}, %9, 1, 1, 1, 0", bf16, f32);
  MULTIPLY("m64n32k16.f16.f16.f16", "%8, %9, 1, 1, 1, 0, 0", f16, f16);
  MULTIPLY("m64n16k8.f32.tf32.tf32", "%8, %9, 1, 1, 1", f32, f32);
  MULTIPLY("m64n16k32.f32.e4m3.e4m3", "%8, %9, 1, 1, 1", e4m3, f32);
  MULTIPLY("m64n16k32.f32.e5m2.e5m2", "%8, %9, 1, 1, 1", e5m2, f32);
  MULTIPLY("m64n16k32.s32.s8.s8", "%8, %9, 1", integer, integer);
  MULTIPLY("m64n16k256.s32.b1.b1.and.popc", "%8, %9, 1", integer, integer);
  // The libraries hand registers from one group to another. A block this large starts with 64.
  asm volatile("setmaxnreg.dec.sync.aligned.u32 56;");
  __syncthreads();
  asm volatile("setmaxnreg.inc.sync.aligned.u32 64;");
}

}  // namespace

std::vector<UnitKernel> warpgroup_kernels() {
  UnitKernel kernel = kernel_of<warpgroup_products>(units::Unit::warpgroup_products);
  kernel.oldest = kernel.newest = 90;
  return {kernel};
}

}  // namespace gpumuster::cuda
