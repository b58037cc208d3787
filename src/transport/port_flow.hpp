#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "src/evidence/ports/ports.hpp"
#include "src/transport/driven_port.hpp"
#include "src/transport/message_slots.hpp"

namespace gpumuster::network {

/// What every library's flow does alike: it counts its messages, and proves that they arrived
/// whole and went through its port. It keeps a reference to the slots.
class PortFlow : public Flow {
 public:
  [[nodiscard]] std::int64_t messages() const final { return messages_; }
  void rest() final;
  std::string check() final;

 protected:
  /// The port's counters are read under `root`.
  PortFlow(Port port, PortPath path, std::filesystem::path root, MessageSlots& slots, int round);

  void start_stream(bool sends);
  void count_message() { (sends_ ? sent_ : received_) = ++messages_; }
  [[nodiscard]] bool sends() const { return sends_; }
  /// Each stream has its own, so that one that was given up cannot spill into the next.
  [[nodiscard]] std::uint64_t tag() const { return tag_; }

 private:
  [[nodiscard]] PortCounters counters() const { return read_counters(root_, port_, path_.by_rdma); }

  Port port_;
  PortPath path_;
  std::filesystem::path root_;
  const MessageSlots& slots_;
  PortCounters before_;
  std::uint64_t tag_;
  bool sends_ = false;
  std::int64_t messages_ = 0;
  std::int64_t sent_ = 0;
  std::int64_t received_ = 0;
};

}  // namespace gpumuster::network
