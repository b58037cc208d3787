// One port, as a library drives it that may use no other.
#pragma once

#include <memory>
#include <string>

#include "src/base/wire.hpp"
#include "src/timing/flow.hpp"

namespace gpumuster::network {

struct PortPath {
  bool by_rdma = false;
  bool from_gpu = false;
  /// The library could move GPU memory, but the adapter cannot reach it.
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

}  // namespace gpumuster::network
