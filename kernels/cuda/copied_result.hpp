#pragma once

#include "kernels/cuda/handles.hpp"

namespace gpumuster::cuda {

/// A baseline's result, brought to the host the usual way: a copy to pinned memory and a
/// stream synchronisation.
template <class T>
class CopiedResult {
 public:
  [[nodiscard]] T* on_device() const { return device_.get(); }

  T fetch(cudaStream_t stream) {
    check(cudaMemcpyAsync(host_.get(), device_.get(), sizeof(T), cudaMemcpyDeviceToHost, stream),
          "cudaMemcpyAsync");
    synchronize(stream);
    return *host_;
  }

 private:
  DeviceMemory<T> device_ = allocate<T>();
  PinnedMemory<T> host_ = allocate_pinned<T>();
};

}  // namespace gpumuster::cuda
