#include "src/transport/port_flow.hpp"

#include <fmt/core.h>

#include <cmath>
#include <thread>

#include "src/base/clock.hpp"
#include "src/base/text.hpp"
#include "src/device/diagnosis.hpp"

namespace gpumuster::network {

using namespace std::chrono_literals;

PortFlow::PortFlow(Port port, PortPath path, std::filesystem::path root, MessageSlots& slots,
                   int round)
    : port_(std::move(port)),
      path_(std::move(path)),
      root_(std::move(root)),
      slots_(slots),
      before_(counters()),
      tag_(static_cast<std::uint64_t>(round) << 8U) {
  slots.clear_incoming();
}

void PortFlow::start_stream(bool sends) {
  ++tag_;
  sends_ = sends;
  messages_ = 0;
}

void PortFlow::rest() {
  if (path_.by_rdma) {
    std::this_thread::yield();
  } else {
    // The kernel does TCP's work, and needs the core.
    std::this_thread::sleep_for(200us);
  }
}

std::string PortFlow::check() {
  slots_.check_incoming(received_);
  const std::string how =
      path_.text() + (path_.why_host.empty() ? "" : fmt::format(" ({})", path_.why_host));
  const auto own_sent = static_cast<double>(sent_ * slots_.message_bytes());
  const auto own_received = static_cast<double>(received_ * slots_.message_bytes());
  // Some drivers bring their counters up to date only every second or two.
  for (const double start = now();; std::this_thread::sleep_for(20ms)) {
    const PortCounters after = counters();
    const double sent = after.sent - before_.sent;
    const double received = after.received - before_.received;
    if (std::isnan(sent + received)) {
      return how + "; the port has no counter to prove that it carried them";
    }
    if (sent >= own_sent && received >= own_received) {
      return fmt::format("{}; the port counted {} in and {} out", how, bytes_text(received),
                         bytes_text(sent));
    }
    if (now() - start > 2.5) {
      throw Unsupported(fmt::format(
          "the traffic took another port: this one counted {} of {} in, and {} of {} out; give "
          "each rail a subnet of its own",
          bytes_text(received), bytes_text(own_received), bytes_text(sent), bytes_text(own_sent)));
    }
  }
}

}  // namespace gpumuster::network
