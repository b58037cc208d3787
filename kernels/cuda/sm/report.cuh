#pragma once

#include "kernels/unit_work.hpp"

namespace gpumuster::cuda {

/// Each thread adds its own answer. A sum by shuffles would compute values that no lane uses, and
/// a fault in those would go unseen.
__device__ __forceinline__ void add_to_report(units::Report& report, unsigned long long answer) {
  unsigned multiprocessor = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(multiprocessor));
  atomicMax(&report.multiprocessor, multiprocessor);
  atomicAdd(&report.answer, answer);
}

}  // namespace gpumuster::cuda
