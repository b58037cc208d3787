#include <gpumuster/grid_reduce.cuh>

#include <utility>

#include "kernels/cuda/collectives.cuh"
#include "kernels/cuda/error.hpp"
#include "src/audit/mistakes/kernels.hpp"

namespace gpumuster::mistakes {
namespace {

using cuda::check_launch;
using cuda::thread_in_grid;

constexpr int small_block = 8;
constexpr int blocks_of(int count) { return static_cast<int>(divide_up(count, small_block)); }

__global__ void set_ones(double* values) {
  if (thread_in_grid() < ones) {
    values[thread_in_grid()] = 1;
  }
}

/// The race: each step reads what other blocks may not have written yet.
__global__ void sum_in_place(volatile double* values, bool by_fence) {
  const Index i = thread_in_grid();
  for (int count = ones; count > 1; count = (count + 1) / 2) {
    if (const Index other = i + (count + 1) / 2; other < count) {
      values[i] = values[i] + values[other];
    }
    if (by_fence) {
      __threadfence();
    } else {
      __syncthreads();
    }
  }
}

__global__ void sum_each_block(const double* values, int count, double* sums) {
  __shared__ double own[small_block];
  own[threadIdx.x] = thread_in_grid() < count ? values[thread_in_grid()] : 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    double sum = 0;
    for (const double value : own) {
      sum += value;
    }
    sums[blockIdx.x] = sum;
  }
}

__global__ void sum_with_grid_barrier(double* values) {
  const double sum = GridReducer(cooperative_groups::this_grid(), values + ones).sum(values, ones);
  if (thread_in_grid() == 0) {
    values[0] = sum;
  }
}

constexpr int threads = 256;

struct Table {
  float entries[table_size];
};

template <class Entries>
__device__ void look_up(const Entries& entries, unsigned spread, float* out) {
  float sum = 0;
  for (unsigned i = 0; i < table_size; ++i) {
    sum += entries[(i + spread * threadIdx.x) % table_size];
  }
  out[thread_in_grid()] = sum;
}

/// A kernel's parameters are in constant memory.
__global__ void look_up_constant(const Table table, unsigned spread, float* out) {
  look_up(table.entries, spread, out);
}

__global__ void look_up_global(const float* table, unsigned spread, float* out) {
  look_up(table, spread, out);
}

__global__ void branch(unsigned run_length, float* out) {
  float value = out[thread_in_grid()];
  if (threadIdx.x / run_length % 2 == 0) {
#pragma unroll 16
    for (int i = 0; i < 2048; ++i) {
      value = value * 0.5F + 1;
    }
  } else {
#pragma unroll 16
    for (int i = 0; i < 2048; ++i) {
      value = value * value - 0.5F;
    }
  }
  out[thread_in_grid()] = value;
}

__global__ void textbook_dot(const float* x, const float* y, int length, float* partials) {
  __shared__ float sums[threads];
  float sum = 0;
  for (Index i = thread_in_grid(); i < length; i += cuda::threads_in_grid()) {
    sum += x[i] * y[i];
  }
  sums[threadIdx.x] = sum;
  for (unsigned half = threads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) {
      sums[threadIdx.x] += sums[threadIdx.x + half];
    }
  }
  if (threadIdx.x == 0) {
    partials[blockIdx.x] = sums[0];
  }
}

}  // namespace

void enqueue_sum_of_ones(Summing method, double* scratch, double* answer) {
  double* values = scratch;
  set_ones<<<blocks_of(ones), small_block>>>(values);
  if (method == Summing::launches) {
    double* sums = scratch + ones;
    for (int count = ones; count > 1; count = blocks_of(count)) {
      sum_each_block<<<blocks_of(count), small_block>>>(values, count, sums);
      std::swap(values, sums);
    }
  } else if (method == Summing::grid_barrier) {
    void* arguments[] = {static_cast<void*>(&values)};
    cuda::check(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(sum_with_grid_barrier),
                                            blocks_of(ones), small_block, arguments),
                "cudaLaunchCooperativeKernel");
  } else {
    sum_in_place<<<blocks_of(ones), small_block>>>(values, method == Summing::threadfence);
  }
  check_launch("sum of ones");
  cuda::check(cudaMemcpyAsync(answer, values, sizeof(double), cudaMemcpyDeviceToDevice),
              "cudaMemcpyAsync");
}

void enqueue_lookups(const float* global_table, bool address_for_each_thread, float* out) {
  const unsigned spread = address_for_each_thread ? 1 : 0;
  if (global_table == nullptr) {
    look_up_constant<<<lookup_threads / threads, threads>>>(Table{}, spread, out);
  } else {
    look_up_global<<<lookup_threads / threads, threads>>>(global_table, spread, out);
  }
  check_launch("look_up");
}

void enqueue_branch(bool splits_warps, float* out) {
  branch<<<lookup_threads / threads, threads>>>(splits_warps ? 1 : cuda::warp_size, out);
  check_launch("branch");
}

void enqueue_textbook_dot(const float* x, const float* y, int length, int blocks, float* partials) {
  textbook_dot<<<blocks, threads>>>(x, y, length, partials);
  check_launch("textbook_dot");
}

}  // namespace gpumuster::mistakes
