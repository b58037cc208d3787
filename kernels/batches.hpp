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
  /// Only one that reaches past the vector pays for bounds checks. A sum that may take long over a
  /// batch should load the next one `Ahead`, or the memory idles meanwhile.
  template <bool Ahead = false, class Sum>
  GPUMUSTER_PORTABLE void add_to(Sum& sum, Index first, Index end, Index stride, Index step) const {
    const Index inside = whole_packs() - (Packs - 1) * stride;
    const Index unchecked_end = inside < end ? inside : end;
    Batch next{};
    if (Ahead && first < unchecked_end) {
      next = batch_at<true>(first, stride);
    }
    GPUMUSTER_KEEP_ROLLED
    for (; first < unchecked_end; first += step) {
      Batch batch = Ahead ? next : batch_at<true>(first, stride);
      if (Ahead && first + step < unchecked_end) {
        next = batch_at<true>(first + step, stride);
      }
      batch.add_to(sum);
    }
    if (first < end && first * Pack<T>::size < length) {
      batch_at<false>(first, stride).add_to(sum);
    }
  }

  struct Batch {
    T of[Kind == Terms::products ? 2 : 1][size];

    template <class Sum>
    GPUMUSTER_PORTABLE void add_to(Sum& sum) {
      if constexpr (Kind == Terms::products) {
        sum.add_products(of[0], of[1]);
      } else {
        sum.add(of[0]);
      }
    }
  };

  template <bool Inside>
  [[nodiscard]] GPUMUSTER_PORTABLE Batch batch_at(Index first, Index stride) const {
    Batch batch{};
    load<Inside>(x, first, stride, batch.of[0]);
    if constexpr (Kind == Terms::products) {
      load<Inside>(y, first, stride, batch.of[1]);
    }
    return batch;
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
