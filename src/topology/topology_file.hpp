// The file of --topology.
#pragma once

#include <filesystem>
#include <istream>

#include "src/topology/switch_paths.hpp"

namespace gpumuster::topology {

/// Slurm's topology.conf, or the output of ibnetdiscover. Throws a `UsageError` for anything else.
Cabling read_cabling(std::istream& text);
Cabling read_cabling(const std::filesystem::path& path);

/// A line that names the nodes without a path, or else nothing. Throws a `UsageError` if all are.
std::string unplaced_note(const std::vector<Identity>& nodes, const std::vector<SwitchPath>& paths);

}  // namespace gpumuster::topology
