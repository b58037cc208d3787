#pragma once

#include <string>
#include <vector>

namespace gpumuster {

/// The UUIDs of all MIG slices on the node of that slice, and of the cards that are not split.
/// CUDA shows a process only some of them. Empty where NVML does not say.
std::vector<std::string> slices_beside(const std::string& slice, const std::string& nvml_library);

}  // namespace gpumuster
