#pragma once

#include "kernels/cuda/collectives.cuh"
#include "kernels/unit_work.hpp"

namespace gpumuster::cuda {

/// Starts the block's clock. Gives 1 in one thread of the multiprocessor to upset, and else 0.
__device__ __forceinline__ std::uint32_t begin_report(units::Report& report,
                                                      int upset_multiprocessor) {
  unsigned multiprocessor = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(multiprocessor));
  const std::uint32_t flip =
      static_cast<int>(multiprocessor) == upset_multiprocessor && threadIdx.x == 0 ? 1 : 0;
  if (threadIdx.x == 0) {
    report = {multiprocessor, 0, -clock64()};
  }
  __syncthreads();
  return flip;
}

/// Adds the threads' answers up, and stops the clock.
__device__ __forceinline__ void end_report(units::Report& report, unsigned long long answer) {
  answer = warp_sum(answer);
  if (lane_index() == 0) {
    atomicAdd(&report.answer, answer);
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    const long long end = clock64();
    report.cycles += end;
  }
}

}  // namespace gpumuster::cuda
