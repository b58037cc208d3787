#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <memory>

#include "kernels/cuda/handles.hpp"
#include "src/timing/workload.hpp"

namespace gpumuster {

using MakeOnStream = std::function<std::unique_ptr<Workload>(cudaStream_t)>;

/// Work that runs over and over, on a stream and a thread of its own, with every result checked.
class BackgroundLoad final : public Interface {
 public:
  /// The work is enqueued `batch` times between two checks, so that its stream is seldom idle.
  BackgroundLoad(const MakeOnStream& make, int batch) : work_(make(stream_.get())), batch_(batch) {
    cuda::check(cudaGetDevice(&ordinal_), "cudaGetDevice");
  }
  /// The future then waits for the thread.
  ~BackgroundLoad() override { is_wanted_ = false; }

  /// Returns once work is on the GPU.
  void start() {
    stop();
    enqueue_batch();
    is_wanted_ = true;
    running_ = std::async(std::launch::async, [this] {
      cuda::check(cudaSetDevice(ordinal_), "cudaSetDevice");
      while (true) {
        work_->finish();
        work_->check();
        if (!is_wanted_) {
          return;
        }
        enqueue_batch();
      }
    });
  }

  /// Starts it unless it runs, and throws what has ended it.
  void keep_running() {
    if (!running_.valid() ||
        running_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
      start();
    }
  }

  /// Throws whatever the work has thrown.
  void stop() {
    is_wanted_ = false;
    if (running_.valid()) {
      running_.get();
    }
  }

 private:
  void enqueue_batch() {
    work_->prepare();
    for (int count = 0; count < batch_; ++count) {
      work_->enqueue();
    }
  }

  cuda::Stream stream_ = cuda::make_stream();
  std::unique_ptr<Workload> work_;
  int batch_;
  int ordinal_ = 0;
  std::atomic<bool> is_wanted_ = false;
  std::future<void> running_;
};

}  // namespace gpumuster
