// Sum and dot product over a whole grid, called from inside your own kernel.
//
//   __global__ void normalise(float* x, std::size_t n, double* workspace) {
//     gpumuster::GridReducer reducer(cooperative_groups::this_grid(), workspace);
//     const double norm = sqrt(reducer.dot(x, x, n));  // the same bits in every thread
//     ...
//   }
//
// Launch the kernel with cudaLaunchCooperativeKernel. Grids and blocks may have any shape.
#pragma once

#include <cooperative_groups.h>

#include <cstddef>

namespace gpumuster {

/// Every thread of the grid makes one, and makes the same calls on it in the same order.
/// Additions are in double precision, and their order depends only on the launch's shape.
class GridReducer {
 public:
  /// How many doubles of device memory a grid of `blocks` blocks needs. They need no clearing.
  __host__ __device__ static constexpr std::size_t workspace_size(std::size_t blocks) {
    return 2 * blocks;
  }

  __device__ GridReducer(cooperative_groups::grid_group grid, double* workspace)
      : grid_(grid), workspace_(workspace) {}

  /// The sum of every thread's `value`. It is also a barrier for the grid.
  __device__ double sum(double value) {
    const unsigned blocks = gridDim.x * gridDim.y * gridDim.z;
    // The halves take turns, so a block that runs ahead cannot overwrite what another still reads.
    double* partials = workspace_ + (second_half_ ? blocks : 0);
    second_half_ = !second_half_;

    const double of_block = block_sum(value);
    if (block().thread_rank() == 0) {
      partials[(blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x] = of_block;
    }
    grid_.sync();
    double share = 0;
    for (unsigned i = block().thread_rank(); i < blocks; i += block().size()) {
      share += __ldcg(partials + i);
    }
    return block_sum(share);
  }

  /// The sum of an array in global memory. It sees whatever the grid wrote before the call.
  template <class T>
  __device__ double sum(const T* x, std::size_t length) {
    return sum_over(length, [x](std::size_t i) { return static_cast<double>(x[i]); });
  }

  /// The dot product of two arrays in global memory, which may be the same.
  template <class T>
  __device__ double dot(const T* x, const T* y, std::size_t length) {
    return sum_over(length, [x, y](std::size_t i) { return static_cast<double>(x[i]) * y[i]; });
  }

 private:
  static constexpr unsigned warp_size = 32;

  __device__ static cooperative_groups::thread_block block() {
    return cooperative_groups::this_thread_block();
  }

  template <class Term>
  __device__ double sum_over(std::size_t length, Term term) {
    grid_.sync();
    double share = 0;
#pragma unroll 8
    for (std::size_t i = grid_.thread_rank(); i < length; i += grid_.size()) {
      share += term(i);
    }
    return sum(share);
  }

  __device__ static double block_sum(double value) {
    __shared__ double warp_totals[warp_size];
    const unsigned lane = block().thread_rank() % warp_size;
    const unsigned warp = block().thread_rank() / warp_size;
    const unsigned lanes = min(warp_size, block().size() - warp * warp_size);
    for (unsigned distance = warp_size / 2; distance > 0; distance /= 2) {
      const double other = __shfl_down_sync(~0U >> (warp_size - lanes), value, distance);
      value += lane + distance < lanes ? other : 0;
    }
    if (lane == 0) {
      warp_totals[warp] = value;
    }
    block().sync();
    double total = 0;
    for (unsigned i = 0; i * warp_size < block().size(); ++i) {
      total += warp_totals[i];
    }
    block().sync();
    return total;
  }

  cooperative_groups::grid_group grid_;
  double* workspace_;
  bool second_half_ = false;
};

}  // namespace gpumuster
