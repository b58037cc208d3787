#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "src/base/wire.hpp"
#include "src/device/device.hpp"

namespace gpumuster::network {

/// A ring of messages to send and one to receive, in the host's memory or a GPU's. Message i goes
/// from slot i of one to slot i of the other, and every slot has other bytes.
class MessageSlots {
 public:
  /// `gpu` is null for the host's memory.
  MessageSlots(Index message_bytes, int count, Device* gpu);

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] Index message_bytes() const { return message_bytes_; }
  /// CUDA's number for the GPU that holds them. 0 in the host's memory.
  [[nodiscard]] int gpu_ordinal() const { return gpu_ordinal_; }
  [[nodiscard]] std::span<char> all() const { return {memory_.get(), 2 * pattern_.size()}; }
  [[nodiscard]] std::span<char> slot(bool is_outgoing, std::int64_t message) const;

  void clear_incoming();
  /// Throws `WrongResult` unless the last message in each slot is whole.
  void check_incoming(std::int64_t messages) const;

 private:
  void copy(char* to, const char* from) const;

  Index message_bytes_;
  int count_;
  Device* gpu_;
  int gpu_ordinal_ = 0;
  Bytes pattern_;
  std::shared_ptr<char> memory_;
};

}  // namespace gpumuster::network
