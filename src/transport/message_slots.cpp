#include "src/transport/message_slots.hpp"

#include <algorithm>

#include "build.hpp"
#include "src/device/diagnosis.hpp"

#if GPUMUSTER_HAS_CUDA
#include "kernels/cuda/handles.hpp"
#endif

namespace gpumuster::network {

MessageSlots::MessageSlots(Index message_bytes, int count, Device* gpu)
    : message_bytes_(message_bytes), count_(count), gpu_(gpu), pattern_(message_bytes * count) {
  for (Index i = 0; i < std::ssize(pattern_); ++i) {
    pattern_[i] = static_cast<char>(Input{}.random_word(i) | 1U);
  }
#if GPUMUSTER_HAS_CUDA
  if (gpu != nullptr) {
    memory_ = cuda::allocate<char>(2 * pattern_.size());
    cuda::check(cudaGetDevice(&gpu_ordinal_), "cudaGetDevice");
  }
#endif
  if (!memory_) {
    const auto bytes = std::make_shared<Bytes>(2 * pattern_.size());
    memory_ = {bytes, bytes->data()};
  }
  copy(slot(true, 0).data(), pattern_.data());
}

std::span<char> MessageSlots::slot(bool is_outgoing, std::int64_t message) const {
  return all().subspan(((is_outgoing ? 0 : count_) + message % count_) * message_bytes_,
                       message_bytes_);
}

void MessageSlots::clear_incoming() { copy(slot(false, 0).data(), Bytes(pattern_.size()).data()); }

void MessageSlots::check_incoming(std::int64_t messages) const {
  Bytes arrived(pattern_.size());
  copy(arrived.data(), slot(false, 0).data());
  const Index filled = std::min<Index>(messages, count_) * message_bytes_;
  if (!std::equal(arrived.begin(), arrived.begin() + filled, pattern_.begin())) {
    throw WrongResult("a message from the partner arrived changed");
  }
}

void MessageSlots::copy(char* to, const char* from) const {
#if GPUMUSTER_HAS_CUDA
  if (gpu_ != nullptr) {
    cuda::copy(to, from, pattern_.size(), gpu_->stream());
    return;
  }
#endif
  std::copy_n(from, pattern_.size(), to);
}

}  // namespace gpumuster::network
