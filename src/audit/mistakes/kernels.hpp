// The audit's own kernels. All run in the default stream.
#pragma once

#include <cstdint>

namespace gpumuster::mistakes {

/// One kernel, built once as native code and once as PTX alone.
void enqueue_native_series(float* values, int length);
void enqueue_ptx_series(float* values, int length);

constexpr int ones = 643;
constexpr int ones_scratch = 2 * ones;
enum class Summing : std::uint8_t { syncthreads, threadfence, launches, grid_barrier };
void enqueue_sum_of_ones(Summing method, double* scratch, double* answer);

constexpr int table_size = 256;
constexpr int lookup_threads = 1 << 20;
/// From constant memory, unless there is a `global_table`.
void enqueue_lookups(const float* global_table, bool address_for_each_thread, float* out);
void enqueue_branch(bool splits_warps, float* out);

void enqueue_textbook_dot(const float* x, const float* y, int length, int blocks, float* partials);

}  // namespace gpumuster::mistakes
