// Each device has a heading, and then a line for each cabled port:
//
//   Switch  40 "S-b8cef60300a1b2c0"     # "MF0;leaf1:MQM8700/U1" enhanced port 0 lid 2 lmc 0
//   [1]     "H-1070fd0300d4e5f6"[1](1070fd0300d4e5f6)     # "n1 mlx5_0" lid 5 4xHDR
#include "src/topology/ibnetdiscover.hpp"

#include <algorithm>

#include "src/base/errors.hpp"
#include "src/base/text.hpp"

namespace gpumuster::topology {
namespace {

struct Discovered {
  std::string description;
  /// The ids of the devices at its cables' other ends.
  std::set<std::string> peers;
};

/// By id, which is a letter for the kind, a dash and the GUID.
using Discoveries = std::map<std::string, Discovered>;

std::string quoted_after(const std::string& line, std::size_t start) {
  const std::size_t open = line.find('"', start);
  const std::size_t close = open == std::string::npos ? open : line.find('"', open + 1);
  return close == std::string::npos ? "" : line.substr(open + 1, close - open - 1);
}

bool is_heading(const std::string& line) {
  const std::string kind = line.substr(0, line.find_first_of(" \t"));
  return (kind == "Switch" || kind == "Ca" || kind == "Rt") && quoted_after(line, 0).find('-') == 1;
}

Discoveries discoveries_in(const std::vector<std::string>& lines) {
  Discoveries devices;
  Discovered* device = nullptr;
  for (const std::string& line : lines) {
    if (is_heading(line)) {
      device = &devices[quoted_after(line, 0)];
      device->description = quoted_after(line, line.find('#'));
    } else if (const std::string peer = quoted_after(line, 0);
               device != nullptr && line.starts_with('[') && !peer.empty()) {
      device->peers.insert(peer);
    }
  }
  return devices;
}

/// A managed switch has its name in its description. Others all have their maker's, and go by id.
std::map<std::string, std::string> switch_names(const Discoveries& devices) {
  std::map<std::string, std::string> names;
  std::map<std::string, int> bearers;
  for (const auto& [id, device] : devices) {
    if (std::string name = device.description; id.starts_with("S-")) {
      if (name.starts_with("MF0;")) {
        name = name.substr(4, name.find(':') - 4);
      }
      ++bearers[names[id] = name];
    }
  }
  for (auto& [id, name] : names) {
    name = name.empty() || name.ends_with("Technologies") || bearers[name] > 1 ? id : name;
  }
  return names;
}

}  // namespace

bool is_of_ibnetdiscover(const std::vector<std::string>& lines) {
  return std::ranges::any_of(lines, is_heading);
}

Cabling read_ibnetdiscover(const std::vector<std::string>& lines) {
  const Discoveries devices = discoveries_in(lines);
  const std::map<std::string, std::string> names = switch_names(devices);
  Cabling cabling;
  for (const auto& [id, name] : names) {
    for (const std::string& peer : devices.at(id).peers) {
      if (!devices.contains(peer)) {
        refuse("--topology: it lacks {}, which is cabled to {}; give all that ibnetdiscover prints",
               printable(peer), printable(name));
      }
      // A switch's own unit for sums in the network shows as an adapter.
      const std::string& description = devices.at(peer).description;
      if (names.contains(peer)) {
        cabling.neighbours[name].insert(names.at(peer));
      } else if (peer.starts_with("H-") && !description.ends_with("Aggregation Node")) {
        cabling.leaves[peer.substr(2)].insert(name);
        cabling.leaves[description.substr(0, description.find(' '))].insert(name);
      }
    }
  }
  return cabling;
}

}  // namespace gpumuster::topology
