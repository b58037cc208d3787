// The instructions that one thread computes by itself, in every type and rounding.
#include "kernels/cuda/sm/bench.cuh"

// %1, %2 and %3 are words, or else doubles.
#define WORDS "r"(in.x), "r"(in.y), "r"(in.z)
#define DOUBLES "l"(a), "l"(b), "l"(c)

namespace gpumuster::cuda {
namespace {

using units::Unit;

__device__ __forceinline__ void f32_instructions(Bench& bench, int /*round*/) {
  const uint4 in = bench.draw<Format::f32>();
  FOLD_32("add.rn.f32 %0, %1, %2;", WORDS);
  FOLD_32("add.rz.ftz.f32 %0, %2, %3;", WORDS);
  FOLD_32("sub.rm.f32 %0, %1, %3;", WORDS);
  FOLD_32("add.rp.sat.f32 %0, %1, %3;", WORDS);
  FOLD_32("mul.rn.f32 %0, %1, %2;", WORDS);
  FOLD_32("mul.rz.ftz.f32 %0, %2, %3;", WORDS);
  FOLD_32("mul.rp.f32 %0, %1, %3;", WORDS);
  FOLD_32("fma.rn.f32 %0, %1, %2, %3;", WORDS);
  FOLD_32("fma.rz.f32 %0, %2, %3, %1;", WORDS);
  FOLD_32("fma.rm.ftz.f32 %0, %3, %1, %2;", WORDS);
  FOLD_32("fma.rp.sat.f32 %0, %1, %2, %3;", WORDS);
  FOLD_32("min.f32 %0, %1, %2;", WORDS);
  FOLD_32("max.ftz.f32 %0, %2, %3;", WORDS);
  FOLD_32("set.lt.f32.f32 %0, %1, %2;", WORDS);
  FOLD_32("{ .reg .pred p; setp.gtu.f32 p, %1, %2; selp.f32 %0, %2, %3, p; }", WORDS);
  FOLD_32("{ .reg .pred p; setp.nan.f32 p, %1, %3; selp.f32 %0, %2, %1, p; }", WORDS);
  FOLD_32("div.rn.f32 %0, %1, %2;", WORDS);
#if __CUDA_ARCH__ >= 800
  FOLD_32("max.NaN.f32 %0, %1, %3;", WORDS);
#endif
}

__device__ __forceinline__ void f64_instructions(Bench& bench, int /*round*/) {
  const uint4 first = bench.draw<Format::f64>();
  const uint4 second = bench.draw<Format::f64>();
  const std::uint64_t a = joined(first.x, first.y);
  const std::uint64_t b = joined(first.z, first.w);
  const std::uint64_t c = joined(second.x, second.y);
  FOLD_64("add.rn.f64 %0, %1, %2;", DOUBLES);
  FOLD_64("sub.rz.f64 %0, %2, %3;", DOUBLES);
  FOLD_64("add.rp.f64 %0, %1, %3;", DOUBLES);
  FOLD_64("mul.rn.f64 %0, %1, %2;", DOUBLES);
  FOLD_64("mul.rm.f64 %0, %2, %3;", DOUBLES);
  FOLD_64("fma.rn.f64 %0, %1, %2, %3;", DOUBLES);
  FOLD_64("fma.rz.f64 %0, %2, %3, %1;", DOUBLES);
  FOLD_64("fma.rm.f64 %0, %3, %1, %2;", DOUBLES);
  FOLD_64("fma.rp.f64 %0, %1, %2, %3;", DOUBLES);
  FOLD_64("min.f64 %0, %1, %2;", DOUBLES);
  FOLD_64("{ .reg .pred p; setp.geu.f64 p, %1, %3; selp.f64 %0, %2, %3, p; }", DOUBLES);
}

__device__ __forceinline__ void half_instructions(Bench& bench, int /*round*/) {
  {
    const uint4 in = bench.draw<Format::f16>();
    FOLD_32("add.rn.f16x2 %0, %1, %2;", WORDS);
    FOLD_32("sub.rn.ftz.sat.f16x2 %0, %2, %3;", WORDS);
    FOLD_32("mul.rn.f16x2 %0, %1, %2;", WORDS);
    FOLD_32("mul.rn.ftz.f16x2 %0, %1, %3;", WORDS);
    FOLD_32("fma.rn.f16x2 %0, %1, %2, %3;", WORDS);
    FOLD_32("fma.rn.sat.f16x2 %0, %2, %3, %1;", WORDS);
    FOLD_32("set.lt.f16x2.f16x2 %0, %1, %2;", WORDS);
    FOLD_32(
        "{ .reg .pred p, q; .reg .b32 t; setp.geu.f16x2 p|q, %2, %3;"
        " selp.b32 t, %1, %2, p; selp.b32 %0, t, %3, q; }",
        WORDS);
#if __CUDA_ARCH__ >= 800
    FOLD_32("fma.rn.relu.f16x2 %0, %3, %1, %2;", WORDS);
    FOLD_32("min.f16x2 %0, %1, %2;", WORDS);
    FOLD_32("{ .reg .b32 t; max.f16x2 t, %1, %2; max.f16x2 %0, t, %3; }", WORDS);
#endif
  }
#if __CUDA_ARCH__ >= 800
  const uint4 in = bench.draw<Format::bf16>();
  FOLD_32("fma.rn.bf16x2 %0, %1, %2, %3;", WORDS);
  FOLD_32("fma.rn.relu.bf16x2 %0, %2, %3, %1;", WORDS);
  FOLD_32("min.bf16x2 %0, %1, %2;", WORDS);
  FOLD_32("max.NaN.bf16x2 %0, %2, %3;", WORDS);
#endif
#if __CUDA_ARCH__ >= 900
  FOLD_32("add.rn.bf16x2 %0, %1, %2;", WORDS);
  FOLD_32("mul.rn.bf16x2 %0, %1, %3;", WORDS);
  FOLD_32("set.gt.bf16x2.bf16x2 %0, %1, %2;", WORDS);
  FOLD_32(
      "{ .reg .pred p, q; .reg .b32 t; setp.le.bf16x2 p|q, %2, %3;"
      " selp.b32 t, %1, %2, p; selp.b32 %0, t, %3, q; }",
      WORDS);
#endif
}

__device__ __forceinline__ void conversions(Bench& bench, int /*round*/) {
  const uint4 in = bench.draw<Format::f32>();
  const uint4 doubles = bench.draw<Format::f64>();
  const uint4 whole = bench.draw<Format::integer>();
  const std::uint64_t a = joined(doubles.x, doubles.y);
  const std::uint64_t b = joined(doubles.z, doubles.w);
  const std::uint64_t c = joined(whole.x, whole.y);
  const auto half = static_cast<std::uint16_t>(in.w);
  FOLD_64("cvt.f64.f32 %0, %1;", WORDS);
  FOLD_32("cvt.rn.f32.f64 %0, %1;", DOUBLES);
  FOLD_32("cvt.rp.f32.f64 %0, %2;", DOUBLES);
  FOLD_16("cvt.rn.f16.f64 %0, %1;", DOUBLES);
  FOLD_16("cvt.rn.f16.f32 %0, %1;", WORDS);
  FOLD_16("cvt.rm.f16.f32 %0, %2;", WORDS);
  FOLD_32("cvt.f32.f16 %0, %1;", "h"(half));
  FOLD_32("cvt.rni.f32.f32 %0, %1;", WORDS);
  FOLD_32("cvt.rmi.f32.f32 %0, %2;", WORDS);
  FOLD_64("cvt.rzi.f64.f64 %0, %1;", DOUBLES);
  FOLD_32("cvt.rzi.s32.f32 %0, %1;", WORDS);
  FOLD_32("cvt.rni.u32.f32 %0, %2;", WORDS);
  FOLD_64("cvt.rpi.s64.f32 %0, %3;", WORDS);
  FOLD_32("cvt.rni.s32.f64 %0, %1;", DOUBLES);
  FOLD_64("cvt.rzi.u64.f64 %0, %2;", DOUBLES);
  FOLD_32("cvt.rzi.sat.u8.f32 %0, %3;", WORDS);
  FOLD_32(
      "{ .reg .b32 s, t; cvt.rni.s32.f32 s, %1; cvt.rni.s32.f32 t, %2;"
      " cvt.pack.sat.s8.s32.b32 %0, s, t, %3; }",
      WORDS);
  FOLD_32("cvt.rn.f32.s32 %0, %1;", "r"(whole.z));
  FOLD_32("cvt.rp.f32.u32 %0, %1;", "r"(whole.w));
  FOLD_32("cvt.rn.f32.s16 %0, %1;", "h"(half));
  FOLD_64("cvt.rn.f64.s32 %0, %1;", "r"(whole.z));
  FOLD_32("cvt.rn.f32.u64 %0, %3;", DOUBLES);
  FOLD_64("cvt.rz.f64.s64 %0, %3;", DOUBLES);
  // Shifted, since nearly all words are too large for a short type.
  const int small = static_cast<int>(whole.z) >> (whole.w % 32);
  FOLD_16("cvt.sat.s16.s32 %0, %1;", "r"(small));
  FOLD_32("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;", "r"(small), "r"(whole.w), "r"(whole.z));
#if __CUDA_ARCH__ >= 800
  FOLD_32("cvt.rn.f16x2.f32 %0, %1, %2;", WORDS);
  FOLD_32("cvt.rn.bf16x2.f32 %0, %1, %2;", WORDS);
  FOLD_32("cvt.rz.relu.bf16x2.f32 %0, %2, %3;", WORDS);
  FOLD_16("cvt.rn.bf16.f32 %0, %3;", WORDS);
  FOLD_32("cvt.rna.tf32.f32 %0, %1;", WORDS);
#endif
#if __CUDA_ARCH__ >= 900
  FOLD_32("cvt.rn.tf32.f32 %0, %2;", WORDS);
  FOLD_16("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;", WORDS);
  FOLD_16("cvt.rn.satfinite.e5m2x2.f32 %0, %2, %3;", WORDS);
  FOLD_16("cvt.rn.satfinite.e4m3x2.f16x2 %0, %3;", WORDS);
  FOLD_32("cvt.rn.f16x2.e4m3x2 %0, %1;", "h"(half));
  FOLD_32("cvt.rn.f16x2.e5m2x2 %0, %1;", "h"(half));
#endif
}

__device__ __forceinline__ void function_instructions(Bench& bench, int /*round*/) {
  const uint4 in = bench.draw<Format::f32>();
  const uint4 doubles = bench.draw<Format::f64>();
  const std::uint32_t halves = bench.draw<Format::f16>().x;
  FOLD_32("ex2.approx.ftz.f32 %0, %1;", WORDS);
  FOLD_32("lg2.approx.ftz.f32 %0, %2;", WORDS);
  FOLD_32("sin.approx.ftz.f32 %0, %3;", WORDS);
  FOLD_32("cos.approx.ftz.f32 %0, %1;", WORDS);
  FOLD_32("rcp.approx.ftz.f32 %0, %2;", WORDS);
  FOLD_32("rsqrt.approx.ftz.f32 %0, %3;", WORDS);
  FOLD_32("sqrt.approx.ftz.f32 %0, %1;", WORDS);
  FOLD_32("tanh.approx.f32 %0, %2;", WORDS);
  FOLD_64("rcp.approx.ftz.f64 %0, %1;", "l"(joined(doubles.x, doubles.y)));
  FOLD_64("rsqrt.approx.ftz.f64 %0, %1;", "l"(joined(doubles.z, doubles.w)));
  FOLD_32("ex2.approx.f16x2 %0, %1;", "r"(halves));
  FOLD_32("tanh.approx.f16x2 %0, %1;", "r"(halves));
#if __CUDA_ARCH__ >= 900
  FOLD_32("ex2.approx.ftz.bf16x2 %0, %1;", "r"(in.w));
  FOLD_32("tanh.approx.bf16x2 %0, %1;", "r"(in.w));
#endif
}

__device__ __forceinline__ void integer_instructions(Bench& bench, int round) {
  const uint4 in = bench.draw<Format::integer>(static_cast<Range>(round % 2));
  const std::uint64_t a = joined(in.x, in.y);
  const std::uint64_t b = joined(in.z, in.w);
  const std::uint64_t c = joined(in.w, in.x);
  FOLD_32("{ .reg .b32 t; add.s32 t, %1, %2; sub.s32 %0, t, %3; }", WORDS);
  FOLD_32("add.s32 %0, %1, 0x3C6EF372;", WORDS);
  FOLD_64("add.s64 %0, %1, %2;", DOUBLES);
  FOLD_32("mad.lo.s32 %0, %1, %2, %3;", WORDS);
  FOLD_32("mul.hi.s32 %0, %1, %3;", WORDS);
  FOLD_64("mad.wide.u32 %0, %1, %2, %3;", "r"(in.y), "r"(in.z), "l"(c));
  FOLD_64("mul.hi.u64 %0, %1, %2;", DOUBLES);
  FOLD_32("{ .reg .b32 t; shl.b32 t, %1, 5; add.s32 %0, t, %2; }", WORDS);
  FOLD_64("{ .reg .b64 t; shl.b64 t, %1, 3; add.s64 %0, t, %2; }", DOUBLES);
  FOLD_32("lop3.b32 %0, %1, %2, %3, 0xE8;", WORDS);
  FOLD_32("lop3.b32 %0, %1, %2, %3, 0x96;", WORDS);
  FOLD_32("shf.l.wrap.b32 %0, %1, %2, %3;", WORDS);
  FOLD_32("shf.r.wrap.b32 %0, %2, %3, %1;", WORDS);
  FOLD_32("prmt.b32 %0, %1, %2, %3;", WORDS);
  FOLD_32("abs.s32 %0, %1;", WORDS);
  FOLD_32("min.s32 %0, %1, %2;", WORDS);
  FOLD_32("max.u32 %0, %2, %3;", WORDS);
  FOLD_32("{ .reg .b32 t; max.s32 t, %1, %3; max.s32 %0, t, %2; }", WORDS);
  FOLD_32("{ .reg .b32 t; add.s32 t, %1, %3; min.s32 %0, t, %2; }", WORDS);
  FOLD_32("popc.b32 %0, %1;", WORDS);
  FOLD_32("bfind.u32 %0, %2;", WORDS);
  FOLD_32("brev.b32 %0, %3;", WORDS);
  FOLD_32("bmsk.wrap.b32 %0, %1, %2;", WORDS);
  FOLD_32("szext.wrap.s32 %0, %1, %3;", WORDS);
  FOLD_32("dp4a.s32.u32 %0, %1, %2, %3;", WORDS);
  FOLD_32("dp2a.hi.s32.s32 %0, %2, %3, %1;", WORDS);
  FOLD_32("sad.s32 %0, %1, %2, %3;", WORDS);
  FOLD_32("vabsdiff4.u32.u32.u32.add %0, %1, %2, %3;", WORDS);
  FOLD_32("{ .reg .pred p; setp.lt.s64 p, %1, %2; selp.b32 %0, %3, %4, p; }", "l"(a), "l"(b),
          "r"(in.y), "r"(in.z));
#if __CUDA_ARCH__ >= 900
  FOLD_32("add.s16x2 %0, %1, %2;", WORDS);
  FOLD_32("max.s16x2.relu %0, %1, %3;", WORDS);
#endif
}

}  // namespace

std::vector<UnitKernel> arithmetic_kernels() {
  return {kernel_of<integer_instructions>(Unit::integer_instructions),
          kernel_of<f32_instructions>(Unit::f32_instructions),
          kernel_of<f64_instructions>(Unit::f64_instructions),
          kernel_of<half_instructions>(Unit::half_instructions),
          kernel_of<conversions>(Unit::conversions),
          kernel_of<function_instructions>(Unit::function_instructions)};
}

}  // namespace gpumuster::cuda
