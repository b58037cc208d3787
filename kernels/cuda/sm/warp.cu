// What a warp does as a whole: exchanges between lanes, work on values that all lanes share, and
// branches that part the lanes.
#include "kernels/cuda/sm/bench.cuh"

namespace gpumuster::cuda {
namespace {

using units::Unit;

__device__ __forceinline__ void exchanges(Bench& bench, int /*round*/) {
  const uint4 in = bench.draw<Format::integer>(Range::moderate);
  FOLD_32("shfl.sync.idx.b32 %0, %1, %2, 31, -1;", "r"(in.x), "r"(in.y));
  FOLD_32("shfl.sync.up.b32 %0, %1, 3, 0, -1;", "r"(in.y));
  FOLD_32("shfl.sync.down.b32 %0, %1, 5, 31, -1;", "r"(in.z));
  FOLD_32("shfl.sync.bfly.b32 %0, %1, 21, 31, -1;", "r"(in.w));
  FOLD_32("{ .reg .pred p; setp.lt.u32 p, %1, %2; vote.sync.ballot.b32 %0, p, -1; }", "r"(in.x),
          "r"(in.y));
  // These hold in one lane of 32, so that a vote goes either way.
  FOLD_32(
      "{ .reg .pred p, q; setp.lt.u32 p, %1, 0x8000000; vote.sync.any.pred q, p, -1;"
      " selp.b32 %0, %2, %1, q; }",
      "r"(in.z), "r"(in.w));
  FOLD_32(
      "{ .reg .pred p, q; setp.gt.u32 p, %1, 0x8000000; vote.sync.all.pred q, p, -1;"
      " selp.b32 %0, %2, %1, q; }",
      "r"(in.w), "r"(in.x));
  FOLD_32("match.any.sync.b32 %0, %1, -1;", "r"(in.x >> 29U));
  FOLD_32("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;", "r"(in.y));
  FOLD_32("{ .reg .pred p; setp.lt.u32 p, %1, %2; bar.red.popc.u32 %0, 1, p; }", "r"(in.y),
          "r"(in.z));
  // A warp counts its lanes that add the same to one word, and the first of them adds for all.
  std::uint32_t& total = shared_slab(0)->x;
  const std::uint32_t amount = bench.next();
  if (threadIdx.x == 0) {
    total = 0;
  }
  __syncthreads();
  if (in.x < in.w) {
    atomicAdd(&total, amount);
  }
  __syncthreads();
  bench.fold(total);
#if __CUDA_ARCH__ >= 800
  FOLD_32("redux.sync.add.u32 %0, %1, -1;", "r"(in.x));
  FOLD_32("redux.sync.min.s32 %0, %1, -1;", "r"(in.y));
  FOLD_32("redux.sync.xor.b32 %0, %1, -1;", "r"(in.z));
#endif
#if __CUDA_ARCH__ >= 900
  // The manual promises the same lane every time, but not which.
  FOLD_32(
      "{ .reg .pred p; .reg .b32 t; elect.sync _|p, -1; vote.sync.ballot.b32 t, p, -1;"
      " popc.b32 %0, t; }",
      "r"(in.x));
#endif
}

// %1, %2 and %3 are the same in all lanes, and so is the hash that the result goes into.
// NOLINTBEGIN(bugprone-macro-parentheses): asm takes only a bare string.
#define FOLD_UNIFORM(text)                             \
  do {                                                 \
    std::uint32_t result = 0;                          \
    asm(text : "=r"(result) : "r"(a), "r"(b), "r"(c)); \
    hash = folded(hash, result);                       \
  } while (false)
// NOLINTEND(bugprone-macro-parentheses)

__device__ __forceinline__ void uniform_instructions(Bench& bench, int /*round*/) {
  const std::uint32_t a = bench.next();
  const std::uint32_t b = bench.next();
  const std::uint32_t c = bench.next();
  std::uint32_t hash = a;
  FOLD_UNIFORM("{ .reg .b32 t; add.s32 t, %1, %2; sub.s32 %0, t, %3; }");
  FOLD_UNIFORM("mul.hi.u32 %0, %1, %2;");
  FOLD_UNIFORM("{ .reg .b32 t; shl.b32 t, %2, 5; add.s32 %0, t, %3; }");
  FOLD_UNIFORM("lop3.b32 %0, %1, %2, %3, 0xE8;");
  FOLD_UNIFORM("shf.r.wrap.b32 %0, %1, %2, %3;");
  FOLD_UNIFORM("prmt.b32 %0, %2, %3, 0x5072;");
  FOLD_UNIFORM("popc.b32 %0, %1;");
  FOLD_UNIFORM("bfind.u32 %0, %2;");
  FOLD_UNIFORM("brev.b32 %0, %3;");
  FOLD_UNIFORM("bmsk.wrap.b32 %0, %1, %3;");
  FOLD_UNIFORM("szext.wrap.s32 %0, %2, %3;");
  FOLD_UNIFORM(
      "{ .reg .pred p, q, r; setp.lt.u32 p, %1, %2; setp.gt.s32 q, %2, %3; xor.pred r, p, q;"
      " selp.b32 %0, %1, %3, r; }");
  // Conditions that outlive a pass of a loop stay in uniform predicates.
  bool one = a < b;
  bool other = b < c;
#pragma unroll 1
  for (int pass = 0; pass < 2; ++pass) {
    hash = folded(folded(hash, one ? a : b), other ? b : c);
    one = one != other;
    other = hash < c;
  }
  bench.fold(hash);
#if __CUDA_ARCH__ >= 900
  // The assembler gives this work to the uniform datapath only if it ends where no other will do.
  EXECUTE("cp.async.bulk.prefetch.L2.global [%0], %1;",
          "l"(__cvta_generic_to_global(bench.operands())), "r"(16 + (hash & 0x30U)));
#endif
}

template <unsigned Factor>
__device__ __noinline__ std::uint32_t stirred(std::uint32_t word) {
  return (word ^ (word >> 15U)) * Factor;
}

__device__ __forceinline__ void branches(Bench& bench, int /*round*/) {
  const uint4 in = bench.draw<Format::integer>(Range::moderate);
  // Each lane leaves the loop at its own time.
  std::uint32_t word = in.x;
#pragma unroll 1
  for (int step = 0; step < 6; ++step) {
    word = stirred<0x85EBCA6BU>(word + 1);
    if (word < 0x30000000U) {
      break;
    }
    if (word > 0xC0000000U) {
      bench.fold(word);
    }
  }
  bench.fold(word);
  // Two loops, which a lane may leave at once. The inner one polls, and so lets other lanes run.
  volatile std::uint32_t& polled = shared_slab(0)[threadIdx.x].x;
  polled = in.y;
  [&] {
#pragma unroll 1
    for (int outer = 0; outer < 3; ++outer) {
#pragma unroll 1
      for (int inner = 0; inner < 3 && polled > 0x40000000U; ++inner) {
        polled = word = stirred<0x85EBCA6BU>(polled + 1);
        if (word > 0xE0000000U) {
          return;
        }
      }
      polled = stirred<0x2C1B3C6DU>(polled);
    }
  }();
  bench.fold(std::uint32_t{polled});
  bench.fold((in.y < in.z ? stirred<0x2C1B3C6DU> : stirred<0x297A2D39U>)(in.w));
  FOLD_32(
      "{ targets: .branchtargets first, second, third, fourth; brx.idx %1, targets;"
      " first: add.s32 %0, %2, 0x3C6EF372; bra end; second: brev.b32 %0, %2; bra end;"
      " third: mul.lo.s32 %0, %2, 0x61C88647; bra end; fourth: not.b32 %0, %2; end: }",
      "r"(in.y >> 30U), "r"(in.z));
  // The lanes that go either way meet among themselves.
  const bool is_low = in.w < in.x;
  const unsigned low_lanes = __ballot_sync(whole_warp, static_cast<int>(is_low));
  if (is_low) {
    EXECUTE("nanosleep.u32 %0;", "n"(0));
    FOLD_32("{ .reg .pred p; setp.lt.u32 p, %1, %2; vote.sync.ballot.b32 %0, p, %3; }", "r"(in.y),
            "r"(in.z), "r"(low_lanes));
  }
  __syncwarp();
  // Many conditions at once, which the compiler moves between a register and the predicates.
  std::uint32_t chosen = in.z;
#pragma unroll
  for (unsigned bit = 0; bit < 7; ++bit) {
    chosen = ((in.y >> bit) & 1U) != 0 ? chosen * 5 + in.w : chosen;
  }
  bench.fold(chosen);
  // More conditions than there are predicates, so that some wait in a register.
  bool holds[10];
#pragma unroll
  for (bool& each : holds) {
    each = __any_sync(whole_warp,
                      static_cast<int>((chosen = chosen * 0x9E3779B1U + 1) < 0x6000000U)) != 0;
  }
#pragma unroll 1
  for (int pass = 0; pass < 2; ++pass) {
#pragma unroll
    for (const bool each : holds) {
      chosen = each ? chosen * 5 + in.w : chosen ^ in.x;
    }
  }
  bench.fold(chosen);
}

}  // namespace

std::vector<UnitKernel> warp_kernels() {
  return {kernel_of<exchanges>(Unit::exchanges), kernel_of<uniform_instructions>(Unit::uniform),
          kernel_of<branches>(Unit::branches)};
}

}  // namespace gpumuster::cuda
