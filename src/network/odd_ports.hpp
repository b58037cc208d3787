// What sysfs alone shows to be wrong with a port, beside others of its kind.
#pragma once

#include <map>
#include <vector>

#include "src/network/fabric.hpp"

namespace gpumuster::network {

struct PlacedPort {
  ComponentRow component;
  const Port* port;
};

/// For each board, the best rates of its link and its PCIe link.
using BestRates = std::map<std::string, Port>;
BestRates best_rates_of(const std::vector<std::vector<const Port*>>& ports);

/// Those that are down, or whose link or PCIe link is slower than the `best` with their board.
/// Where most of them are, the fault is likelier the fabric's or the design's, and only warns.
std::vector<Observation> odd_ports_among(const std::vector<PlacedPort>& alike,
                                         const BestRates& best);

/// Those that are in another rail's subnet, where each rail has its own.
std::vector<Observation> miscabled_ports(const Fabric& fabric);

}  // namespace gpumuster::network
