// The libraries that can drive one port by itself, and which of them a job uses.
#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "src/device/device.hpp"
#include "src/network/fabric.hpp"
#include "src/transport/driven_port.hpp"

namespace gpumuster::network {

struct PortLibrary {
  /// Its name for --impl.
  std::string impl;
  /// As its makers write it.
  std::string name;
  std::string debian_package;
  /// Of the headers that it was built with. It and the functions are empty in a build without it.
  std::string version;
  bool (*can_load)() = nullptr;
  /// By RDMA, or else by TCP over the port's interface. `gpu` may be null. The port's counters are
  /// read under `root`. Throws `Unsupported` where the library cannot drive it that way.
  std::unique_ptr<DrivenPort> (*open)(const Port& port, bool by_rdma, Index message_bytes,
                                      Device* gpu, const std::filesystem::path& root) = nullptr;

  [[nodiscard]] bool is_built() const { return open != nullptr; }
  /// What a build without it says, with the cure.
  [[nodiscard]] std::string why_absent() const;
  /// Whether jobs drive that port by this library, so that a node on which it cannot is at fault.
  [[nodiscard]] bool should_drive(const Port& port) const;
};

std::array<PortLibrary, 2> port_libraries();

/// The one that `impls` names, or else the one for those ends. Refuses two.
PortLibrary library_for(const std::vector<std::string>& impls, const std::vector<End>& ends);

/// Large enough for the line rate of those ends, with several on their way.
Index message_bytes_for(const std::vector<End>& ends);

}  // namespace gpumuster::network
