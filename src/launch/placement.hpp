// Keeps a rank's threads and host memory near its GPU. Sets of cores are lists such as "0-3,8".
#pragma once

#include <filesystem>
#include <string>

namespace gpumuster {

/// The cores that the launcher gave this process.
std::string allowed_cores();

/// The cores next to that PCI device. Empty if the kernel does not say.
std::string cores_near(const std::filesystem::path& pci_devices, const std::string& pci_address);

std::string common_cores(const std::string& left, const std::string& right);

struct Placement {
  std::string cores;
  /// "near", "far", or empty where the GPU's place is not known.
  std::string distance;
};

/// Narrows the process to those of its cores that are near the GPU, if it has any. The calling
/// thread's new memory then prefers their NUMA node.
Placement move_near(const std::string& gpu_cores);

}  // namespace gpumuster
