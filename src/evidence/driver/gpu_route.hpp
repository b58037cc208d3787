#pragma once

#include <string>

namespace gpumuster {

/// What NVML says of the way between two GPUs of a node. What it does not know is empty.
struct GpuRoute {
  bool is_same_gpu = false;
  bool has_nvlink = false;
  /// Where their PCIe paths meet, as `nvidia-smi topo` names it: PIX, PXB, PHB, NODE or SYS.
  std::string meeting;
};

GpuRoute route_between(const std::string& nvml_library, const std::string& from_uuid,
                       const std::string& to_uuid);

/// What carried a copy on that route, such as "nvlink", "pcie PIX" or "host SYS".
std::string path_of(const GpuRoute& route, bool is_peer_to_peer);

}  // namespace gpumuster
