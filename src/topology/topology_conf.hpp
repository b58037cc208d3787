#pragma once

#include <string>
#include <vector>

#include "src/topology/switch_paths.hpp"

namespace gpumuster::topology {

/// Reads Slurm's topology.conf for a tree. Throws a `UsageError` that names the wrong line.
Cabling read_topology_conf(const std::vector<std::string>& lines);

}  // namespace gpumuster::topology
