#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "src/base/status.hpp"

namespace gpumuster {

enum class ComponentKind : std::uint8_t { node, gpu, port, network_switch };

constexpr std::string_view name_of(ComponentKind kind) {
  constexpr std::array names{"node", "gpu", "port", "switch"};
  return names.at(static_cast<std::size_t>(kind));
}

constexpr const char* for_jobs = "jobs";

/// A thing that can be blamed or replaced. Its kind, node and name tell it from all others.
struct ComponentRow {
  ComponentKind kind = ComponentKind::node;
  std::string name;
  std::string node;
  int parent = -1;
  std::string model;
  std::string serial;
  std::string firmware;
  /// Of a GPU. The kernel's log knows it by nothing else.
  std::string pci_address;
  /// The name of the switch above a node, a port or a switch.
  std::string plugged_into;
  // The rest is for ports. One that is on no rail is not tested.
  std::string rail;
  /// "jobs" for one that carries jobs' traffic. Only those are judged.
  std::string used_for;
  std::string link_layer;
  /// What drove it, as "rdma, GPU memory".
  std::string path;
  /// The same apart: "rdma" or "tcp", and "gpu" or "host".
  std::string transport;
  std::string memory;
  /// Bytes a second, as trained.
  double link_rate = missing;
  double pcie_rate = missing;

  static void fields(auto&& visit) {
    visit("kind", &ComponentRow::kind);
    visit("name", &ComponentRow::name);
    visit("node", &ComponentRow::node);
    visit("parent", &ComponentRow::parent);
    visit("model", &ComponentRow::model);
    visit("serial", &ComponentRow::serial);
    visit("firmware", &ComponentRow::firmware);
    visit("pci_address", &ComponentRow::pci_address);
    visit("plugged_into", &ComponentRow::plugged_into);
    visit("rail", &ComponentRow::rail);
    visit("used_for", &ComponentRow::used_for);
    visit("link_layer", &ComponentRow::link_layer);
    visit("path", &ComponentRow::path);
    visit("transport", &ComponentRow::transport);
    visit("memory", &ComponentRow::memory);
    visit("link_rate", &ComponentRow::link_rate);
    visit("pcie_rate", &ComponentRow::pcie_rate);
  }
};

/// Something seen of a component, or of a part of it. The health rules say what it means.
struct ObservationRow {
  int component = -1;
  std::string part;
  std::string cause;
  double value = missing;
  /// What the value should be, where that depends on the component.
  double reference = missing;
  /// How many readings showed it.
  int readings = 1;
  double time = missing;
  std::string source;
  /// Which Xid or counter it was.
  std::string detail;
  /// How long a counter took to grow by `value`.
  double seconds = missing;
  /// The last line of the kernel's log that showed it.
  std::string log_line;

  static void fields(auto&& visit) {
    visit("component", &ObservationRow::component);
    visit("part", &ObservationRow::part);
    visit("cause", &ObservationRow::cause);
    visit("value", &ObservationRow::value);
    visit("reference", &ObservationRow::reference);
    visit("readings", &ObservationRow::readings);
    visit("time", &ObservationRow::time);
    visit("source", &ObservationRow::source);
    visit("detail", &ObservationRow::detail);
    visit("seconds", &ObservationRow::seconds);
    visit("log_line", &ObservationRow::log_line);
  }
};

/// An observation on its way to the record, which has yet to number its component.
struct Observation {
  ComponentRow of;
  ObservationRow row;

  static void fields(auto&& visit) {
    visit("of", &Observation::of);
    visit("row", &Observation::row);
  }
};

}  // namespace gpumuster
