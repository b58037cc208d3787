// From a network's cabling to the tree that the network test loads.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace gpumuster::topology {

using Switches = std::set<std::string>;
using SwitchesByName = std::map<std::string, Switches>;

struct Cabling {
  /// For each host's name, and for each adapter's GUID, the switches that it is plugged into.
  SwitchesByName leaves;
  /// For each switch, those above it.
  SwitchesByName parents;
  /// The same for cables of which it is not known which end is the higher, from both ends.
  SwitchesByName neighbours;
};

/// What a file may call one of the job's nodes.
struct Identity {
  std::string node;
  std::string hostname;
  /// Its adapters', as sysfs writes them.
  std::vector<std::string> guids;

  static void fields(auto&& visit) {
    visit("node", &Identity::node);
    visit("hostname", &Identity::hostname);
    visit("guids", &Identity::guids);
  }
};

/// From the root down to the leaf. Empty for a node that the cabling lacks.
using SwitchPath = std::vector<std::string>;

/// A path for each node. Switches of one level that have a node in common count as one, as do the
/// spines of a fat tree, or the leaves of a node's rails. Throws a `UsageError` for a loop.
std::vector<SwitchPath> switch_paths(const Cabling& cabling, const std::vector<Identity>& nodes);

}  // namespace gpumuster::topology
