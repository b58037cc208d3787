#pragma once

#include <string>
#include <vector>

#include "src/topology/switch_paths.hpp"

namespace gpumuster::topology {

bool is_of_ibnetdiscover(const std::vector<std::string>& lines);

/// Reads what `ibnetdiscover` prints without options. Throws a `UsageError` if it is cut off.
Cabling read_ibnetdiscover(const std::vector<std::string>& lines);

}  // namespace gpumuster::topology
