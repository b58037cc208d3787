#pragma once

#include "kernels/unit_work.hpp"

namespace gpumuster::cuda {

__device__ __forceinline__ void begin_report(units::Report& report) {
  if (threadIdx.x == 0) {
    asm volatile("mov.u32 %0, %%smid;" : "=r"(report.multiprocessor));
    report.answer = 0;
  }
  __syncthreads();
}

/// Each thread adds its own. A sum by shuffles would compute values that no lane uses.
__device__ __forceinline__ void add_to_report(units::Report& report, unsigned long long answer) {
  atomicAdd(&report.answer, answer);
}

}  // namespace gpumuster::cuda
