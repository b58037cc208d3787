// Sums across a warp and a block, always in the same order.
#pragma once

#include "kernels/portable.hpp"

namespace gpumuster::cuda {

constexpr int warp_size = 32;
constexpr unsigned whole_warp = 0xFFFFFFFF;

__device__ __forceinline__ int lane_index() { return static_cast<int>(threadIdx.x % warp_size); }
__device__ __forceinline__ int warp_index() { return static_cast<int>(threadIdx.x / warp_size); }
__device__ __forceinline__ Index thread_in_grid() {
  return Index{blockIdx.x} * blockDim.x + threadIdx.x;
}
__device__ __forceinline__ Index threads_in_grid() { return Index{gridDim.x} * blockDim.x; }

/// The sum over each `Width` neighbouring lanes, with the same bits in all of them.
template <int Width = warp_size, class T>
__device__ __forceinline__ T warp_sum(T value) {
#pragma unroll
  for (int distance = Width / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(whole_warp, value, distance);
  }
  return value;
}

/// The inclusive prefix sum over the lanes.
template <class T>
__device__ __forceinline__ T warp_scan(T value) {
#pragma unroll
  for (int distance = 1; distance < warp_size; distance *= 2) {
    const T earlier = __shfl_up_sync(whole_warp, value, distance);
    if (lane_index() >= distance) {
      value += earlier;
    }
  }
  return value;
}

/// The block's sum, in thread 0. Two calls need a barrier between them.
template <int Threads>
__device__ __forceinline__ double block_sum(double value) {
  constexpr int warps = Threads / warp_size;
  __shared__ double warp_totals[warps];
  value = warp_sum(value);
  if (lane_index() == 0) {
    warp_totals[warp_index()] = value;
  }
  __syncthreads();
  return warp_index() == 0 ? warp_sum<warps>(warp_totals[lane_index() % warps]) : 0;
}

}  // namespace gpumuster::cuda
