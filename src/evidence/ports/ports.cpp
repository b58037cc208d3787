#include "src/evidence/ports/ports.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <fstream>
#include <memory>
#include <set>
#include <sstream>

#include "src/base/errors.hpp"
#include "src/evidence/sysfs.hpp"

namespace gpumuster {
namespace {

namespace fs = std::filesystem;

double positive(double number) { return number > 0 ? number : missing; }

void enter_adapter(const fs::path& device, Port& port) {
  std::error_code is_virtual;
  port.pci_path = fs::canonical(device, is_virtual);
  const double gigatransfers = number_in(device / "current_link_speed");
  const double payload = gigatransfers < 8 ? 8.0 / 10 : 128.0 / 130;
  port.pcie_rate =
      positive(gigatransfers * 1e9 / 8 * payload * number_in(device / "current_link_width"));
}

std::string pci_id_of(const fs::path& device) {
  return first_line(device / "vendor") + first_line(device / "device");
}

/// The adapter under an interface, through bonds and VLANs. Empty if there is none.
fs::path adapter_under(const fs::path& interface) {
  if (std::error_code absent; fs::exists(interface / "device", absent)) {
    return interface / "device";
  }
  for (const std::string& name : names_in(interface)) {
    if (name.starts_with("lower_")) {
      if (fs::path adapter = adapter_under(interface / name); !adapter.empty()) {
        return adapter;
      }
    }
  }
  return {};
}

/// Whether an interface is a bond, a VLAN or a partition of IPoIB on top of the `lower` one.
bool is_above(const fs::path& interface, const std::string& lower) {
  return interface.filename().string().starts_with(lower + ".") ||
         std::ranges::any_of(names_in(interface), [&](const std::string& name) {
           return name.starts_with("lower_") &&
                  (name == "lower_" + lower || is_above(interface / name, lower));
         });
}

/// Of an RDMA port. Empty if it has none.
std::string interface_of(const fs::path& adapter, const std::string& number,
                         const fs::path& interfaces) {
  std::string found = first_line(adapter / "ports" / number / "gid_attrs/ndevs/0");
  for (const std::string& name : names_in(adapter / "device/net")) {
    const double index = std::fmax(number_in(interfaces / name / "dev_port"), 0);
    // A partition of IPoIB has its parent's name, and more.
    if (std::to_string(std::lround(index) + 1) == number &&
        (found.empty() || !name.starts_with(found))) {
      found = name;
    }
  }
  return found;
}

/// Only the hosts file is asked for the name, since a name server can hang.
std::set<std::string> main_interfaces(const fs::path& root,
                                      const std::map<std::string, std::string>& addresses,
                                      const std::string& hostname) {
  std::set<std::string> main;
  std::ifstream routes(root / "proc/net/route");
  for (std::string line; std::getline(routes, line);) {
    std::string interface;
    std::string destination;
    if (std::istringstream(line) >> interface >> destination && destination == "00000000") {
      main.insert(interface);
    }
  }
  std::ifstream hosts(root / "etc/hosts");
  for (std::string line; std::getline(hosts, line);) {
    std::istringstream words(line.substr(0, line.find('#')));
    std::string listed;
    words >> listed;
    for (std::string name; words >> name;) {
      for (const auto& [interface, address] : addresses) {
        if (name == hostname && address == listed) {
          main.insert(interface);
        }
      }
    }
  }
  return main;
}

Port rdma_port(const fs::path& adapter, const std::string& number) {
  const fs::path folder = adapter / "ports" / number;
  const std::string device = adapter.filename();
  const std::string layer = first_line(folder / "link_layer");
  Port port{.name = number == "1" ? device : device + ":" + number,
            .link_layer = layer == "Ethernet" ? "RoCE" : layer,
            .folder = folder,
            .rdma_device = device + ":" + number,
            .address = first_line(adapter / "node_guid"),
            .model = first_line(adapter / "board_id"),
            .firmware = first_line(adapter / "fw_ver"),
            .rate = positive(number_in(folder / "rate")) * 1e9 / 8,
            .is_active = first_line(folder / "state").ends_with("ACTIVE"),
            .is_cabled = first_line(folder / "state").ends_with("INIT") ||
                         first_line(folder / "state").ends_with("ARMED"),
            .is_connectx = first_line(adapter / "hca_type").starts_with("MT"),
            .manages_nvswitches =
                contents_of(adapter / "device/vpd").find("SW_MNG") != std::string::npos};
  port.is_cabled = port.is_cabled || port.is_active;
  enter_adapter(adapter / "device", port);
  // Its link layer reads "Unknown", and it has no board.
  if (driver_of(adapter / "device") == "efa") {
    port.link_layer = efa_layer;
    port.model = pci_id_of(adapter / "device");
  }
  if (layer == "InfiniBand" && port.is_active) {
    // The prefix is a GID's first half. Subnets that keep the default differ in their manager.
    constexpr std::size_t prefix_length = 19;
    port.subnet =
        first_line(folder / "gids/0").substr(0, prefix_length) + first_line(folder / "sm_lid");
  }
  return port;
}

Port interface_port(const fs::path& folder, const std::string& address) {
  const std::string state = first_line(folder / "operstate");
  Port port{.name = folder.filename(),
            .link_layer = "Ethernet",
            .folder = folder,
            .interface = folder.filename(),
            .own_interface = folder.filename(),
            .address = address,
            .is_active = state == "up" || state == "unknown"};
  if (const fs::path adapter = adapter_under(folder); !adapter.empty()) {
    enter_adapter(adapter, port);
    port.rate = positive(number_in(folder / "speed")) * 1e6 / 8;
    port.model = pci_id_of(adapter);
  }
  return port;
}

/// Its state and rate are those of its Ethernet interface, as libfabric takes them. A container
/// may not see that one.
Port slingshot_port(const fs::path& adapter, const fs::path& interfaces) {
  const fs::path device = adapter / "device";
  Port port{.name = adapter.filename(),
            .link_layer = slingshot_layer,
            .folder = device,
            .rdma_device = adapter.filename(),
            .model = pci_id_of(device)};
  enter_adapter(device, port);
  if (const std::vector<std::string> names = names_in(device / "net"); names.empty()) {
    port.is_active = number_in(device / "properties/link") == 1;
    port.rate = positive(number_in(device / "properties/speed")) * 1e6 / 8;
  } else {
    const fs::path interface = interfaces / names.front();
    port.own_interface = names.front();
    port.address = first_line(interface / "address");
    port.is_active = number_in(interface / "carrier") == 1;
    port.rate = positive(number_in(interface / "speed")) * 1e6 / 8;
  }
  port.is_cabled = port.is_active;
  return port;
}

}  // namespace

std::map<std::string, std::string> interface_addresses() {
  ifaddrs* first = nullptr;
  check_errno(getifaddrs(&first), "getifaddrs");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  std::map<std::string, std::string> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    std::array<char, NI_MAXHOST> text{};
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_LOOPBACK) != 0 ||
        getnameinfo(entry->ifa_addr, sizeof(sockaddr_in6), text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) != 0) {
      continue;
    }
    const std::string name = entry->ifa_name;
    if (const std::string address = text.data();
        !address.starts_with("fe80:") && !address.starts_with("169.254.")) {
      addresses.emplace(name.substr(0, name.find(':')), address);
    }
  }
  return addresses;
}

std::vector<Port> read_ports(const fs::path& root,
                             const std::map<std::string, std::string>& addresses,
                             const std::string& hostname) {
  const std::set<std::string> main = main_interfaces(root, addresses, hostname);
  const fs::path interfaces = root / "sys/class/net";
  std::vector<Port> ports;
  for (const std::string& device : names_in(root / "sys/class/infiniband")) {
    const fs::path adapter = root / "sys/class/infiniband" / device;
    for (const std::string& number : names_in(adapter / "ports")) {
      Port& port = ports.emplace_back(rdma_port(adapter, number));
      port.own_interface = interface_of(adapter, number, interfaces);
      // Most drivers round an Ethernet's rate to one of InfiniBand's.
      if (const double speed = number_in(interfaces / port.own_interface / "speed");
          port.link_layer == "RoCE" && speed > 0) {
        port.rate = speed * 1e6 / 8;
      }
    }
  }
  for (const std::string& device : names_in(root / "sys/class/cxi")) {
    ports.push_back(slingshot_port(root / "sys/class/cxi" / device, interfaces));
  }
  for (Port& port : ports) {
    for (const auto& [name, address] : addresses) {
      if (name == port.own_interface ||
          (port.interface.empty() && is_above(interfaces / name, port.own_interface))) {
        port.interface = name;
        port.is_main = main.contains(name);
      }
    }
  }
  for (const std::string& name : names_in(interfaces)) {
    if (const auto address = addresses.find(name); address != addresses.end()) {
      ports.push_back(interface_port(interfaces / name, address->second));
      ports.back().is_main = main.contains(name);
    }
  }
  return ports;
}

bool has_dma_buf_driver(const fs::path& root) {
  const std::string driver = first_line(root / "proc/driver/nvidia/version");
  const std::string kernel = first_line(root / "proc/sys/kernel/osrelease");
  // Where the driver does not say which it is, nothing speaks against it.
  return driver.empty() || (driver.find("Open Kernel Module") != std::string::npos &&
                            strverscmp(kernel.c_str(), "5.12") >= 0);
}

PortCounters read_counters(const fs::path& root, const Port& port, bool of_rdma) {
  if (!of_rdma) {
    const fs::path statistics = root / "sys/class/net" / port.interface / "statistics";
    return {number_in(statistics / "tx_bytes"), number_in(statistics / "rx_bytes")};
  }
  const fs::path folder = port.folder;
  if (port.link_layer == efa_layer) {
    return {number_in(folder / "hw_counters/tx_bytes"), number_in(folder / "hw_counters/rx_bytes")};
  }
  if (port.link_layer == slingshot_layer) {
    return {number_in(folder / "telemetry/hni_sts_tx_ok_octets"),
            number_in(folder / "telemetry/hni_sts_rx_ok_octets")};
  }
  // They count words of four bytes, and an old adapter's stop at 32 bits.
  const auto bytes = [&](const char* name) {
    const double words = number_in(folder / "counters" / name);
    return words == 0xffffffff ? missing : 4 * words;
  };
  return {bytes("port_xmit_data"), bytes("port_rcv_data")};
}

}  // namespace gpumuster
