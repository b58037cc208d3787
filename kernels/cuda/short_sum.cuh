// What the sums of one block's worth of elements share. All that counts in them is the longest
// chain of instructions.
#pragma once

#include "kernels/cuda/collectives.cuh"

namespace gpumuster::cuda {

constexpr int short_threads = 256;
constexpr int short_warps = short_threads / warp_size;
constexpr int short_packs = 4;

template <class T>
constexpr int short_share = short_packs * Pack<T>::size;

/// The calling thread's elements, and zeros past the end. A whole tile needs no checks.
template <bool IsWhole, class T>
__device__ __forceinline__ void load_short(const T* x, unsigned length,
                                           T (&values)[short_share<T>]) {
  constexpr int size = Pack<T>::size;
#pragma unroll
  for (int row = 0; row < short_packs; ++row) {
    const unsigned at = threadIdx.x + row * short_threads;
    const Pack<T> pack =
        IsWhole || at < length / size ? reinterpret_cast<const Pack<T>*>(x)[at] : Pack<T>{};
#pragma unroll
    for (int i = 0; i < size; ++i) {
      values[row * size + i] = pack.values[i];
    }
  }
  // The last pack's place is free in a tile with a broken pack.
  if (!IsWhole && length % size != 0 && threadIdx.x == short_threads - 1) {
#pragma unroll
    for (unsigned i = 0; i < size - 1; ++i) {
      values[(short_packs - 1) * size + i] = i < length % size ? x[length / size * size + i] : 0;
    }
  }
}

enum class Rounding : std::uint8_t { nearest, up, down };

template <Rounding How>
__device__ __forceinline__ double added(double left, double right) {
  if constexpr (How == Rounding::nearest) {
    return left + right;
  } else {
    return How == Rounding::up ? __dadd_ru(left, right) : __dadd_rd(left, right);
  }
}

template <Rounding How, int N, class T>
__device__ __forceinline__ double pairwise_sum(const T* terms) {
  if constexpr (N == 1) {
    return *terms;
  } else {
    return added<How>(pairwise_sum<How, N / 2>(terms), pairwise_sum<How, N / 2>(terms + N / 2));
  }
}

#define GPUMUSTER_MULTIPLY(rounding, left, right)                         \
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64" rounding \
               " {%0, %1}, {%2}, {%3}, {%4, %4};"                         \
               : "=d"(sums.x), "=d"(sums.y)                               \
               : "d"(left), "d"(right), "d"(0.0))

template <Rounding How>
__device__ __forceinline__ double2 tile_product(double left, double right) {
  double2 sums{};
  // NOLINTNEXTLINE(bugprone-branch-clone): the PTX differs.
  if constexpr (How == Rounding::nearest) {
    GPUMUSTER_MULTIPLY(".rn", left, right);
  } else if constexpr (How == Rounding::up) {
    GPUMUSTER_MULTIPLY(".rp", left, right);
  } else {
    GPUMUSTER_MULTIPLY(".rm", left, right);
  }
  return sums;
}

/// The sum of all the terms of a warp.
template <Rounding How, class T, int N>
__device__ __forceinline__ double warp_total(const T (&terms)[N]) {
  double total = pairwise_sum<How, N>(terms);
#if __CUDA_ARCH__ == 900
  // Two products with a tile of ones take less time than five shuffles.
  const double2 of_fours = tile_product<How>(1, total);
  return tile_product<How>(added<How>(of_fours.x, of_fours.y), 1).x;
#else
#pragma unroll
  for (int distance = warp_size / 2; distance > 0; distance /= 2) {
    total = added<How>(total, __shfl_xor_sync(whole_warp, total, distance));
  }
  return total;
#endif
}

}  // namespace gpumuster::cuda
