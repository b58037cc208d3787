// Owners of CUDA memory, streams and events.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <memory>

#include "kernels/cuda/error.hpp"
#include "kernels/portable.hpp"

namespace gpumuster::cuda {

/// A release fails only on a broken context, which the next checked call reports.
template <auto Release>
struct Releaser {
  template <class Handle>
  void operator()(Handle handle) const {
    static_cast<void>(Release(handle));
  }
};

template <class T>
using DeviceMemory = std::unique_ptr<T, Releaser<cudaFree>>;
template <class T>
using PinnedMemory = std::unique_ptr<T, Releaser<cudaFreeHost>>;
using Stream = std::unique_ptr<CUstream_st, Releaser<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Releaser<cudaEventDestroy>>;

template <class T>
DeviceMemory<T> allocate(std::size_t count = 1) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)), "cudaMalloc");
  return DeviceMemory<T>(static_cast<T*>(memory));
}

template <class T>
DeviceMemory<T> allocate_zeroed(std::size_t count, cudaStream_t stream) {
  auto memory = allocate<T>(count);
  check(cudaMemsetAsync(memory.get(), 0, count * sizeof(T), stream), "cudaMemsetAsync");
  return memory;
}

/// Host memory that kernels can reach through the same pointer.
template <class T>
PinnedMemory<T> allocate_pinned(std::size_t count = 1) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, count * sizeof(T), cudaHostAllocMapped), "cudaHostAlloc");
  return PinnedMemory<T>(static_cast<T*>(memory));
}

inline Stream make_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, flags), "cudaStreamCreate");
  return Stream(stream);
}

inline Event make_event(unsigned flags = cudaEventDefault) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "cudaEventCreate");
  return Event(event);
}

inline void synchronize(cudaStream_t stream) {
  check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
}

inline bool has_finished(cudaStream_t stream) {
  const cudaError_t state = cudaStreamQuery(stream);
  if (state != cudaErrorNotReady) {
    check(state, "cudaStreamQuery");
  }
  return state == cudaSuccess;
}

/// Copies in stream order, in either direction, and waits for the copy.
template <class T>
void copy(T* to, const T* from, std::size_t count, cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault, stream), "cudaMemcpyAsync");
  synchronize(stream);
}

inline int device_attribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  check(cudaGetDevice(&device), "cudaGetDevice");
  check(cudaDeviceGetAttribute(&value, attribute, device), "cudaDeviceGetAttribute");
  return value;
}

inline std::size_t free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  return free;
}

/// A block for every `each` elements, but at least one and at most `most`.
inline int blocks_for(Index length, Index each, int most) {
  return static_cast<int>(std::clamp<Index>(divide_up(length, each), 1, most));
}

/// How many blocks of `kernel` the current GPU holds at once.
template <class Kernel>
int resident_blocks(Kernel* kernel, int threads, std::size_t shared_bytes = 0) {
  int each = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, reinterpret_cast<const void*>(kernel),
                                                      threads, shared_bytes),
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor");
  return each * device_attribute(cudaDevAttrMultiProcessorCount);
}

}  // namespace gpumuster::cuda
