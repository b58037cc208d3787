// Feeds a running sum from memory, a few 16-byte loads at a time.
#pragma once

#include "kernels/operations.hpp"
#include "kernels/portable.hpp"

namespace gpumuster {

/// One thread's loads: `Packs` packs of each vector, `stride` packs apart. All are in flight
/// before the first is used.
template <class T, Terms Kind, int Packs>
struct Batches {
  static constexpr int packs = Packs;
  static constexpr int size = Packs * Pack<T>::size;

  const T* x;
  const T* y;
  Index length;

  [[nodiscard]] GPUMUSTER_PORTABLE Index whole_packs() const { return length / Pack<T>::size; }

  /// Adds the batches at packs `first`, `first + step`, ... that start before pack `end`.
  /// Only one that reaches past the vector pays for bounds checks.
  template <class Sum>
  GPUMUSTER_PORTABLE void add_to(Sum& sum, Index first, Index end, Index stride, Index step) const {
    const Index inside = whole_packs() - (Packs - 1) * stride;
    const Index unchecked_end = inside < end ? inside : end;
    GPUMUSTER_KEEP_ROLLED
    for (; first < unchecked_end; first += step) {
      add_batch<true>(sum, first, stride);
    }
    if (first < end && first * Pack<T>::size < length) {
      add_batch<false>(sum, first, stride);
    }
  }

  template <bool Inside, class Sum>
  GPUMUSTER_PORTABLE void add_batch(Sum& sum, Index first, Index stride) const {
    T left[size];
    load<Inside>(x, first, stride, left);
    if constexpr (Kind == Terms::products) {
      T right[size];
      load<Inside>(y, first, stride, right);
      sum.add_products(left, right);
    } else {
      sum.add(left);
    }
  }

  template <bool Inside>
  GPUMUSTER_PORTABLE void load(const T* data, Index first, Index stride, T (&batch)[size]) const {
    Pack<T> loaded[Packs] = {};
    load_packs<Inside>(data, length, first, stride, loaded);
    GPUMUSTER_UNROLL
    for (int i = 0; i < size; ++i) {
      batch[i] = loaded[i / Pack<T>::size].values[i % Pack<T>::size];
    }
  }
};

}  // namespace gpumuster
