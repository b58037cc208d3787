// How the reductions read memory: in tiles, dealt to the blocks in turn.
#pragma once

#include "kernels/batches.hpp"

namespace gpumuster::cuda {

/// Each thread keeps 64 bytes in flight, which fills the memory system from 1,024 threads a
/// multiprocessor on.
template <class T, Terms Kind, int Threads>
struct Tiles {
  using Loads = Batches<T, Kind, Kind == Terms::values ? 4 : 2>;
  static constexpr Index packs = Index{Threads} * Loads::packs;
  static constexpr Index elements = packs * Pack<T>::size;

  template <bool Ahead = false, class Sum>
  __device__ __forceinline__ static void add_to(Sum& sum, const T* x, const T* y, Index length) {
    Loads{x, y, length}.template add_to<Ahead>(sum, blockIdx.x * packs + threadIdx.x, length,
                                               Threads, gridDim.x * packs);
  }
};

}  // namespace gpumuster::cuda
