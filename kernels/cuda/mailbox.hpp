#pragma once

#include <cstdint>
#include <stdexcept>

#include "kernels/cuda/handles.hpp"
#include "kernels/portable.hpp"

namespace gpumuster::cuda {

/// A double in host memory that a kernel's last store fills and the host polls. That saves a copy
/// and a stream synchronisation, which are most of the time of a short reduction.
class Mailbox {
 public:
  /// Empties the box and gives the address for the kernel.
  double* open() {
    word() = no_sum_yet;
    return slot_.get();
  }

  double wait(cudaStream_t stream) {
    // A query takes a microsecond, so only a long wait asks whether the kernel has died.
    constexpr int polls_between_queries = 1 << 16;
    for (bool ended = false;;) {
      for (int poll = 0; poll < polls_between_queries; ++poll) {
        if (const std::uint64_t bits = word(); bits != no_sum_yet) {
          return bit_cast<double>(bits);
        }
      }
      if (ended) {
        throw std::runtime_error("the kernel ended without storing its result");
      }
      ended = has_finished(stream);
    }
  }

 private:
  volatile std::uint64_t& word() { return *reinterpret_cast<volatile std::uint64_t*>(slot_.get()); }

  PinnedMemory<double> slot_ = allocate_pinned<double>();
};

}  // namespace gpumuster::cuda
