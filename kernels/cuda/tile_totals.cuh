// How blocks tell each other their tiles' totals.
#pragma once

#include <cstdint>

#include "kernels/portable.hpp"

// Before compute capability 7.0 there are no scopes, and a volatile access does the same job.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define GPUMUSTER_RELAXED ".volatile"
#else
#define GPUMUSTER_RELAXED ".relaxed.gpu"
#endif

namespace gpumuster::cuda {

/// A double in two words, each tagged with the number of the launch that wrote it. A word is
/// written atomically, so a reader needs no fence, and nothing is cleared between launches.
struct alignas(16) TaggedTotal {
  std::uint64_t low;
  std::uint64_t high;
};

struct TileTotals {
  TaggedTotal* slots;
  std::uint32_t launch;  ///< Never zero, which is what fresh slots hold.

  __device__ __forceinline__ void publish(unsigned tile, double total) const {
    const auto bits = bit_cast<std::uint64_t>(total);
    const std::uint64_t tag = std::uint64_t{launch} << 32U;
    asm volatile("st" GPUMUSTER_RELAXED ".global.v2.u64 [%0], {%1, %2};" ::"l"(slots + tile),
                 "l"(tag | (bits & 0xFFFFFFFFU)), "l"(tag | (bits >> 32U))
                 : "memory");
  }

  /// Starts a read that `await` finishes, so that other work can hide its latency.
  [[nodiscard]] __device__ __forceinline__ TaggedTotal peek(unsigned tile) const {
    TaggedTotal seen{};
    asm volatile("ld" GPUMUSTER_RELAXED ".global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(seen.low), "=l"(seen.high)
                 : "l"(slots + tile)
                 : "memory");
    return seen;
  }

  [[nodiscard]] __device__ __forceinline__ double await(unsigned tile, TaggedTotal seen) const {
    while ((seen.low >> 32U) != launch || (seen.high >> 32U) != launch) {
      seen = peek(tile);
    }
    return bit_cast<double>((seen.high << 32U) | (seen.low & 0xFFFFFFFFU));
  }
};

}  // namespace gpumuster::cuda
