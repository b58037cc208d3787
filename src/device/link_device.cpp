#include "src/device/link_device.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/payload.hpp"

namespace gpumuster {
namespace {

using cuda::check;

int current_ordinal() {
  int ordinal = 0;
  check(cudaGetDevice(&ordinal), "cudaGetDevice");
  return ordinal;
}

/// The UUID of each GPU that this process sees, by ordinal. Asking creates no context.
std::vector<std::string> visible_uuids() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "cudaGetDeviceCount");
  std::vector<std::string> uuids;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, ordinal), "cudaGetDeviceProperties");
    uuids.emplace_back(properties.uuid.bytes, sizeof(properties.uuid.bytes));
  }
  return uuids;
}

class CudaLinks final : public LinkDevice {
 public:
  explicit CudaLinks(Device& device) : stream_(device.stream()) {}

  void* stream() override { return stream_; }

  Words allocate(Index count) override { return cuda::allocate<Word>(count); }

  void fill(Word* words, Index count, const Payload& payload) override {
    cuda::enqueue_fill(stream_, words, count, payload);
    cuda::synchronize(stream_);
  }

  Index count_wrong(const Word* words, Index count, const Payload& payload) override {
    unsigned long long wrong = 0;
    check(cudaMemsetAsync(wrong_.get(), 0, sizeof(wrong), stream_), "cudaMemsetAsync");
    cuda::enqueue_count_wrong(stream_, words, count, payload, wrong_.get());
    cuda::copy(&wrong, wrong_.get(), 1, stream_);
    return static_cast<Index>(wrong);
  }

  SharedWords share(const Words& words) override {
    cudaIpcMemHandle_t handle{};
    check_allowed(cudaIpcGetMemHandle(&handle, words.get()), "cudaIpcGetMemHandle");
    return {uuids().at(ordinal_), Bytes(std::begin(handle.reserved), std::end(handle.reserved))};
  }

  Words map(const SharedWords& shared) override {
    const auto found = std::ranges::find(uuids(), shared.gpu);
    if (found == uuids_.end()) {
      throw Unsupported(
          "a rank does not see its neighbour's GPU; launch with --gpus-per-node and "
          "--gpu-bind=none, not --gpus-per-task");
    }
    expect_access_to(static_cast<int>(found - uuids_.begin()));
    cudaIpcMemHandle_t handle{};
    std::memcpy(&handle, shared.handle.data(), std::min(sizeof(handle), shared.handle.size()));
    void* memory = nullptr;
    check_allowed(cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess),
                  "cudaIpcOpenMemHandle");
    return {static_cast<Word*>(memory), cuda::Releaser<cudaIpcCloseMemHandle>()};
  }

  void select() override { check(cudaSetDevice(ordinal_), "cudaSetDevice"); }

  Words reach(const Words& words, LinkDevice& owner) override {
    const int other = dynamic_cast<CudaLinks&>(owner).ordinal_;
    if (other == ordinal_) {
      return words;
    }
    expect_access_to(other);
    check_allowed(cudaDeviceEnablePeerAccess(other, 0), "cudaDeviceEnablePeerAccess");
    // Without an NVSwitch a GPU may have only eight peers at a time. A context that has broken
    // fails the next call too.
    return {words.get(), [words, own = ordinal_, other](Word* /*kept by its owner*/) {
              if (cudaSetDevice(own) == cudaSuccess) {
                static_cast<void>(cudaDeviceDisablePeerAccess(other));
              }
            }};
  }

  void enqueue_copy(Word* to, const Word* from, Index count, Mover mover) override {
    if (mover == Mover::kernel) {
      cuda::enqueue_copy(stream_, to, from, count);
    } else {
      check(cudaMemcpyAsync(to, from, count * sizeof(Word), cudaMemcpyDefault, stream_),
            "cudaMemcpyAsync");
    }
  }

  bool is_idle() override {
    // A new thread would otherwise open the first GPU.
    select();
    return cuda::has_finished(stream_);
  }

 private:
  /// Asking takes milliseconds for each GPU.
  const std::vector<std::string>& uuids() {
    if (uuids_.empty()) {
      uuids_ = visible_uuids();
    }
    return uuids_;
  }

  void expect_access_to(int other) const {
    int can_reach = 1;
    if (other != ordinal_) {
      check(cudaDeviceCanAccessPeer(&can_reach, ordinal_, other), "cudaDeviceCanAccessPeer");
    }
    if (can_reach == 0) {
      throw Unsupported("the two GPUs have no peer-to-peer access");
    }
  }

  /// Containers, MIG and virtual GPUs refuse these calls with many different errors. A broken
  /// context is told from all of them by failing the next call too.
  void check_allowed(cudaError_t code, const char* call) const {
    if (code != cudaSuccess) {
      static_cast<void>(cudaGetLastError());
      cuda::synchronize(stream_);
      throw Unsupported(fmt::format("ranks may not share GPU memory here ({}: {})", call,
                                    cudaGetErrorString(code)));
    }
  }

  cudaStream_t stream_;
  int ordinal_ = current_ordinal();
  std::vector<std::string> uuids_;
  cuda::DeviceMemory<unsigned long long> wrong_ = cuda::allocate<unsigned long long>();
};

}  // namespace

std::unique_ptr<LinkDevice> open_cuda_links(Device& device) {
  return std::make_unique<CudaLinks>(device);
}

}  // namespace gpumuster
