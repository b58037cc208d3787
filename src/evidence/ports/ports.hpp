// A node's network ports, from sysfs.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "src/base/status.hpp"

namespace gpumuster {

constexpr const char* efa_layer = "EFA";
constexpr const char* slingshot_layer = "Slingshot";

struct Port {
  /// As "mlx5_0", "mlx4_0:2" for an adapter's second port, or "eth0".
  std::string name;
  /// "InfiniBand", "RoCE", "EFA", "Slingshot", or "Ethernet" for an interface without RDMA.
  std::string link_layer;
  /// Where sysfs has its state and counters.
  std::string folder;
  /// As "mlx5_0:1". Empty without RDMA.
  std::string rdma_device;
  /// The interface that carries its TCP, if one has an address.
  std::string interface;
  /// The adapter's own interface, which may lie under a bond or a VLAN and have no address.
  std::string own_interface;
  /// Its adapter's GUID or MAC address, or its IP address.
  std::string address;
  std::string model;
  std::string firmware;
  /// The same for the InfiniBand ports of one subnet.
  std::string subnet;
  /// The adapter's place in the PCI tree. Empty for a virtual interface.
  std::string pci_path;
  /// Bytes a second, as trained. Virtual interfaces state a rate that means nothing, and get none.
  double rate = missing;
  double pcie_rate = missing;
  bool is_active = false;
  /// Whether its link is up, even if no subnet manager has made it active.
  bool is_cabled = false;
  /// Whether every build of UCX with verbs can drive it.
  bool is_connectx = false;
  /// Whether it has the default route or the host's name.
  bool is_main = false;
  bool manages_nvswitches = false;

  [[nodiscard]] bool is_rdma() const { return !rdma_device.empty(); }
  /// As "mlx5_0".
  [[nodiscard]] std::string adapter() const {
    return rdma_device.substr(0, rdma_device.rfind(':'));
  }
  /// Whether jobs drive it by libfabric, since it has no connections of verbs.
  [[nodiscard]] bool needs_libfabric() const {
    return link_layer == efa_layer || link_layer == slingshot_layer;
  }

  /// The same for the ports of one card, which are its PCI functions or its numbered ports.
  [[nodiscard]] std::string card() const {
    return pci_path.empty()
               ? name.substr(0, name.find(':'))
               : pci_path.substr(
                     0, pci_path.size() - (pci_path.rfind('.') + 2 == pci_path.size() ? 2 : 0));
  }

  static void fields(auto&& visit) {
    visit("name", &Port::name);
    visit("link_layer", &Port::link_layer);
    visit("folder", &Port::folder);
    visit("rdma_device", &Port::rdma_device);
    visit("interface", &Port::interface);
    visit("own_interface", &Port::own_interface);
    visit("address", &Port::address);
    visit("model", &Port::model);
    visit("firmware", &Port::firmware);
    visit("subnet", &Port::subnet);
    visit("pci_path", &Port::pci_path);
    visit("rate", &Port::rate);
    visit("pcie_rate", &Port::pcie_rate);
    visit("is_active", &Port::is_active);
    visit("is_cabled", &Port::is_cabled);
    visit("is_connectx", &Port::is_connectx);
    visit("is_main", &Port::is_main);
    visit("manages_nvswitches", &Port::manages_nvswitches);
  }
};

/// The first address of each interface that has one, other than loopback and link-local ones.
std::map<std::string, std::string> interface_addresses();

/// Every RDMA port under `root`, and then every interface that has an address.
std::vector<Port> read_ports(const std::filesystem::path& root,
                             const std::map<std::string, std::string>& addresses,
                             const std::string& hostname);

/// Whether the GPU's driver exports its memory as a DMA-BUF, and the kernel's verbs take one.
bool has_dma_buf_driver(const std::filesystem::path& root);

/// Bytes, or `missing` where there is no counter or it has stopped at its top.
struct PortCounters {
  double sent = missing;
  double received = missing;
};

/// Of the port's RDMA traffic, or else of its interface's.
PortCounters read_counters(const std::filesystem::path& root, const Port& port, bool of_rdma);

}  // namespace gpumuster
