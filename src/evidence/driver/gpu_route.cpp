#include "src/evidence/driver/gpu_route.hpp"

#include "src/evidence/driver/nvml_library.hpp"

namespace gpumuster {

GpuRoute route_between(const std::string& nvml_library, const std::string& from_uuid,
                       const std::string& to_uuid) {
  GpuRoute route{.is_same_gpu = from_uuid == to_uuid};
  const NvmlLibrary from(nvml_library, from_uuid);
  const NvmlLibrary to(nvml_library, to_uuid);
  if (route.is_same_gpu || !to.available()) {
    return route;
  }
  route.has_nvlink = from.number(nvml::nvmlDeviceGetP2PStatus, to.card(),
                                 nvml::capability_nvlink) == nvml::capability_is_there;
  if (const double level = from.number(nvml::nvmlDeviceGetTopologyCommonAncestor, to.card()) / 10;
      level < nvml::meetings.size()) {
    route.meeting = nvml::meetings.at(static_cast<std::size_t>(level));
  }
  return route;
}

std::string path_of(const GpuRoute& route, bool is_peer_to_peer) {
  if (route.is_same_gpu) {
    return is_peer_to_peer ? "same GPU" : "host";
  }
  if (is_peer_to_peer && route.has_nvlink) {
    return "nvlink";
  }
  if (route.meeting.empty()) {
    return is_peer_to_peer ? "peer-to-peer" : "host";
  }
  return (is_peer_to_peer ? "pcie " : "host ") + route.meeting;
}

}  // namespace gpumuster
