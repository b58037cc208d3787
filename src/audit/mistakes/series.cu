// Compiled twice. GPUMUSTER_PTX_ONLY is set where the object holds no native code.
#include "kernels/cuda/error.hpp"
#include "src/audit/mistakes/kernels.hpp"

#ifdef GPUMUSTER_PTX_ONLY
#define SERIES ptx_series
#define ENQUEUE_SERIES enqueue_ptx_series
#else
#define SERIES native_series
#define ENQUEUE_SERIES enqueue_native_series
#endif

namespace gpumuster::mistakes {
namespace {

/// With enough code for its compilation to show.
__global__ void SERIES(float* values, int length) {
  const auto i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < length) {
    float sum = 0;
#pragma unroll
    for (int term = 1; term <= 16; ++term) {
      sum += sinf(values[i] * static_cast<float>(term)) / static_cast<float>(term);
    }
    values[i] = sum;
  }
}

}  // namespace

void ENQUEUE_SERIES(float* values, int length) {
  constexpr int threads = 256;
  SERIES<<<(length + threads - 1) / threads, threads>>>(values, length);
  cuda::check_launch("series");
}

}  // namespace gpumuster::mistakes
