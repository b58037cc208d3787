// One port, driven through a UCX context that may use no other.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "src/base/wire.hpp"
#include "src/device/device.hpp"
#include "src/evidence/ports/ports.hpp"
#include "src/timing/flow.hpp"

namespace gpumuster::network {

/// Large enough for the line rate of a 400 Gb/s port, with several on their way.
constexpr Index ucx_message_bytes = 1 << 18;

struct PortPath {
  bool by_rdma = false;
  bool from_gpu = false;
  /// UCX could move GPU memory, but the adapter cannot reach it.
  bool lacks_gpudirect = false;
  /// Why a rank that has a GPU uses the host's memory.
  std::string why_host;

  /// As "rdma, GPU memory".
  [[nodiscard]] std::string text() const {
    return std::string(by_rdma ? "rdma" : "tcp") + (from_gpu ? ", GPU memory" : ", host memory");
  }
};

class DrivenPort : public Interface {
 public:
  [[nodiscard]] virtual PortPath path() const = 0;
  [[nodiscard]] virtual Bytes address() const = 0;
  /// Both ends give the same `round`, and never the same one twice. The port outlives the flow.
  virtual std::unique_ptr<Flow> flow_to(const Bytes& address, int round) = 0;
};

bool can_load_ucx();

/// By RDMA, or else by TCP over the port's interface. `gpu` may be null. The port's counters are
/// read under `root`. Throws `Unsupported` where UCX cannot drive it that way.
std::unique_ptr<DrivenPort> open_with_ucx(const Port& port, bool by_rdma, Device* gpu,
                                          const std::filesystem::path& root);

}  // namespace gpumuster::network
