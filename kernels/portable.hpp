// What code needs in order to compile for the host, for CUDA and for Kokkos alike (C++17).
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define GPUMUSTER_PORTABLE __host__ __device__ __forceinline__
#else
#define GPUMUSTER_PORTABLE inline
#endif

// Arrays stay in registers only where the loops over them are unrolled.
#ifdef __CUDA_ARCH__
#define GPUMUSTER_UNROLL _Pragma("unroll")
#define GPUMUSTER_KEEP_ROLLED _Pragma("unroll 1")
#else
#define GPUMUSTER_UNROLL
#define GPUMUSTER_KEEP_ROLLED
#endif

namespace gpumuster {

/// An element count or position. Vectors can be longer than 2^32.
using Index = std::int64_t;

template <class To, class From>
GPUMUSTER_PORTABLE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to{};
  memcpy(&to, &from, sizeof(To));
  return to;
}

/// The bits of a signalling NaN. No addition gives them, so they mark a sum that is yet to come.
constexpr std::uint64_t no_sum_yet = 0x7FF4'0000'0000'0001;

GPUMUSTER_PORTABLE constexpr Index divide_up(Index count, Index divisor) {
  return (count + divisor - 1) / divisor;
}

/// As many elements as one 16-byte load or store moves.
template <class T>
struct alignas(16) Pack {
  static constexpr int size = 16 / sizeof(T);
  T values[size];
};

/// The inclusive prefix sum of a pack.
template <class T>
GPUMUSTER_PORTABLE Pack<T> scanned(Pack<T> pack) {
  GPUMUSTER_UNROLL
  for (int i = 1; i < Pack<T>::size; ++i) {
    pack.values[i] += pack.values[i - 1];
  }
  return pack;
}

template <class T>
GPUMUSTER_PORTABLE Pack<T> plus(Pack<T> pack, T amount) {
  GPUMUSTER_UNROLL
  for (T& value : pack.values) {
    value += amount;
  }
  return pack;
}

/// Loads packs `first`, `first + stride`, ... of a 16-byte aligned array into zeroed `packs`.
/// Unless the caller knows that all are `Inside`, what lies past the array's end stays zero.
template <bool Inside, class T, int N>
GPUMUSTER_PORTABLE void load_packs(const T* data, Index length, Index first, Index stride,
                                   Pack<T> (&packs)[N]) {
  const auto whole = static_cast<Index>(static_cast<std::uint64_t>(length) / Pack<T>::size);
  GPUMUSTER_UNROLL
  for (int row = 0; row < N; ++row) {
    if (Inside || first + row * stride < whole) {
      packs[row] = reinterpret_cast<const Pack<T>*>(data)[first + row * stride];
    }
  }
  // The broken pack comes after the whole ones, so that its branches do not hold their loads up.
  if (!Inside && whole * Pack<T>::size < length) {
    GPUMUSTER_UNROLL
    for (int i = 0; i < N * Pack<T>::size; ++i) {
      const Index at = whole * Pack<T>::size + i % Pack<T>::size;
      if (first + (i / Pack<T>::size) * stride == whole && at < length) {
        packs[i / Pack<T>::size].values[i % Pack<T>::size] = data[at];
      }
    }
  }
}

/// Stores as much of pack number `pack` as lies inside the array.
template <class T>
GPUMUSTER_PORTABLE void store_clipped(T* data, Index length, Index pack, const Pack<T>& source) {
  const Index first = pack * Pack<T>::size;
  if (first + Pack<T>::size <= length) {
    reinterpret_cast<Pack<T>*>(data)[pack] = source;
    return;
  }
  GPUMUSTER_UNROLL
  for (int i = 0; i < Pack<T>::size; ++i) {
    if (first + i < length) {
      data[first + i] = source.values[i];
    }
  }
}

}  // namespace gpumuster
