// A warp's matrix products, in every type that its tensor cores have.
#include "kernels/cuda/sm/bench.cuh"

// The accumulators are %0 to %3, the left tile is %4 to %7, and the right one %8 and %9.
#define MULTIPLY(text, Inputs, Sums)                                                 \
  do {                                                                               \
    const uint4 left = bench.draw<Format::Inputs>(range);                            \
    const uint4 right = bench.draw<Format::Inputs>(range);                           \
    uint4 sums = bench.draw<Format::Sums>(range);                                    \
    asm volatile("mma.sync.aligned." text                                            \
                 : "+r"(sums.x), "+r"(sums.y), "+r"(sums.z), "+r"(sums.w)            \
                 : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), \
                   "r"(right.y));                                                    \
    bench.fold(sums);                                                                \
  } while (false)
#define WHOLE_TILES " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"

namespace gpumuster::cuda {
namespace {

__device__ __forceinline__ void tensor_types(Bench& bench, int round) {
  const Range range = round % 4 == 1 ? Range::whole : Range::moderate;
  MULTIPLY("m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3};",
           f16, f32);
  MULTIPLY("m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%4, %5}, {%8}, {%0, %1};", f16, f16);
  MULTIPLY("m8n8k16.row.col.s32.s8.u8.s32 {%0, %1}, {%4}, {%8}, {%0, %1};", integer, integer);
#if __CUDA_ARCH__ >= 800
  MULTIPLY("m16n8k16.row.col.f32.f16.f16.f32" WHOLE_TILES, f16, f32);
  MULTIPLY("m16n8k16.row.col.f32.bf16.bf16.f32" WHOLE_TILES, bf16, f32);
  MULTIPLY("m16n8k8.row.col.f32.tf32.tf32.f32" WHOLE_TILES, f32, f32);
  MULTIPLY("m16n8k32.row.col.satfinite.s32.s8.s8.s32" WHOLE_TILES, integer, integer);

  const uint4 factors = bench.draw<Format::f64>(range);
  const uint4 first = bench.draw<Format::f64>(range);
  const std::uint64_t left = joined(factors.x, factors.y);
  const std::uint64_t right = joined(factors.z, factors.w);
  std::uint64_t sums[]{joined(first.x, first.y), joined(first.z, first.w), right, left};
#if __CUDA_ARCH__ >= 900
  asm volatile(
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%5},"
      " {%0, %1, %2, %3};"
      : "+l"(sums[0]), "+l"(sums[1]), "+l"(sums[2]), "+l"(sums[3])
      : "l"(left), "l"(right));
  for (const std::uint64_t sum : sums) {
    bench.fold(sum);
  }
#endif
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+l"(sums[0]), "+l"(sums[1])
               : "l"(left), "l"(right));
  bench.fold(sums[0]);
  bench.fold(sums[1]);
#endif
#if __CUDA_ARCH__ >= 890 && 100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ >= 1204
  MULTIPLY("m16n8k32.row.col.f32.e4m3.e4m3.f32" WHOLE_TILES, e4m3, f32);
  MULTIPLY("m16n8k32.row.col.f32.e5m2.e5m2.f32" WHOLE_TILES, e5m2, f32);
#endif
}

}  // namespace

std::vector<UnitKernel> tensor_kernels() {
  return {kernel_of<tensor_types>(units::Unit::tensor_types)};
}

}  // namespace gpumuster::cuda
