#pragma once

#include <string>
#include <vector>

#include "src/cli/options.hpp"

namespace gpumuster {

/// Reads the arguments after the program's name. Throws a `UsageError`.
Command parse_command(std::vector<std::string> arguments);

}  // namespace gpumuster
