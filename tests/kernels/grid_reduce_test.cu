#include <gpumuster/grid_reduce.cuh>
#include <gtest/gtest.h>

#include <vector>

#include "kernels/cuda/handles.hpp"

namespace gpumuster {
namespace {

/// Each round depends on the last one's result, in every thread.
__global__ void chain(float* x, std::size_t length, double* workspace, double* seen) {
  const auto grid = cooperative_groups::this_grid();
  GridReducer reducer(grid, workspace);
  double value = 1;
  for (int round = 0; round < 5; ++round) {
    for (std::size_t i = grid.thread_rank(); i < length; i += grid.size()) {
      x[length - 1 - i] = static_cast<float>(value);
    }
    value =
        (reducer.sum(x, length) + reducer.dot(x, x, length) / value) / static_cast<double>(length);
  }
  seen[grid.thread_rank()] = value + reducer.sum(1.0);
}

TEST(GridReducer, GivesEveryThreadTheResultInAnyShape) {
  if (int count = 0; cudaGetDeviceCount(&count) != cudaSuccess) {
    GTEST_SKIP() << "needs a GPU";
  }
  for (const auto& [grid, block] : {std::pair{dim3(1), dim3(1)},
                                    {dim3(9), dim3(8)},
                                    {dim3(2, 3, 2), dim3(5, 7, 3)},
                                    {dim3(8), dim3(1024)}}) {
    const std::size_t blocks = std::size_t{grid.x} * grid.y * grid.z;
    const std::size_t threads = blocks * block.x * block.y * block.z;
    std::size_t length = 10'007;
    const auto values = cuda::allocate<float>(length);
    const auto scratch = cuda::allocate<double>(GridReducer::workspace_size(blocks) + threads);
    float* x = values.get();
    double* seen = scratch.get();
    double* workspace = seen + threads;
    void* arguments[] = {static_cast<void*>(&x), &length, static_cast<void*>(&workspace),
                         static_cast<void*>(&seen)};
    cuda::check(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(chain), grid, block, arguments),
                "launch");
    std::vector<double> found(threads);
    cuda::copy(found.data(), seen, threads, nullptr);
    EXPECT_EQ(found, std::vector<double>(threads, 32.0 + static_cast<double>(threads)));
  }
}

}  // namespace
}  // namespace gpumuster
