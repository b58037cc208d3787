// Solves A x = b by conjugate gradients in a single launch. A has 4 on its diagonal and -1 beside
// it. Exits with 0 if the solution is right, and with 77 where there is no GPU.
#include <gpumuster/grid_reduce.cuh>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <vector>

namespace {

constexpr std::size_t length = 1 << 20;
constexpr int steps = 24;
constexpr int threads = 256;

__host__ __device__ double row_times(const double* vector, std::size_t row) {
  return 4 * vector[row] - (row > 0 ? vector[row - 1] : 0) -
         (row + 1 < length ? vector[row + 1] : 0);
}

/// `memory` holds b, then room for three more vectors, of which the first becomes x.
__global__ void solve(double* memory) {
  double* residual = memory;
  double* x = residual + length;
  double* direction = x + length;
  double* product = direction + length;
  const auto grid = cooperative_groups::this_grid();
  gpumuster::GridReducer reducer(grid, product + length);
  const auto for_each_row = [&](auto body) {
    for (std::size_t row = grid.thread_rank(); row < length; row += grid.size()) {
      body(row);
    }
  };

  for_each_row([&](std::size_t row) {
    x[row] = 0;
    direction[row] = residual[row];
  });
  double squared = reducer.dot(residual, residual, length);
  for (int step = 0; step < steps; ++step) {
    grid.sync();
    for_each_row([&](std::size_t row) { product[row] = row_times(direction, row); });
    const double along = squared / reducer.dot(direction, product, length);
    for_each_row([&](std::size_t row) {
      x[row] += along * direction[row];
      residual[row] -= along * product[row];
    });
    const double before = squared;
    squared = reducer.dot(residual, residual, length);
    for_each_row([&](std::size_t row) {
      direction[row] = residual[row] + squared / before * direction[row];
    });
  }
}

void check(cudaError_t code) {
  if (code != cudaSuccess) {
    throw std::runtime_error(cudaGetErrorString(code));
  }
}

/// A cooperative launch needs all its blocks on the GPU at once.
int resident_blocks() {
  int multiprocessors = 0;
  int each = 0;
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, solve, threads, 0));
  return multiprocessors * each;
}

double largest_error() {
  std::vector<double> solution(length);
  std::vector<double> b(length);
  for (std::size_t row = 0; row < length; ++row) {
    solution[row] = std::sin(static_cast<double>(row * row % 1009));
  }
  for (std::size_t row = 0; row < length; ++row) {
    b[row] = row_times(solution.data(), row);
  }

  const int blocks = resident_blocks();
  double* memory = nullptr;
  check(cudaMalloc(&memory,
                   (4 * length + gpumuster::GridReducer::workspace_size(blocks)) * sizeof(double)));
  const std::unique_ptr<double, decltype(&cudaFree)> owner(memory, cudaFree);
  check(cudaMemcpy(memory, b.data(), length * sizeof(double), cudaMemcpyHostToDevice));
  void* arguments[] = {static_cast<void*>(&memory)};
  check(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(solve), blocks, threads, arguments));
  std::vector<double> x(length);
  check(cudaMemcpy(x.data(), memory + length, length * sizeof(double), cudaMemcpyDeviceToHost));

  double largest = 0;
  for (std::size_t row = 0; row < length; ++row) {
    largest = std::isnan(x[row]) ? INFINITY : std::max(largest, std::abs(x[row] - solution[row]));
  }
  return largest;
}

}  // namespace

int main() try {
  if (int count = 0; cudaGetDeviceCount(&count) != cudaSuccess) {
    std::puts("skipped: there is no GPU");
    return 77;
  }
  const double error = largest_error();
  std::printf("largest error after %d steps: %.2g\n", steps, error);
  return error < 1e-10 ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
