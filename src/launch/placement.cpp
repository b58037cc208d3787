#include "src/launch/placement.hpp"

#include <fstream>

#include "src/launch/topology.hpp"

namespace gpumuster {

std::string allowed_cores() {
  const Cores cores = parse_cores("");
  check_errno(hwloc_get_cpubind(load_topology().get(), cores.get(), HWLOC_CPUBIND_THREAD),
              "hwloc_get_cpubind");
  return cores_text(cores);
}

std::string cores_near(const std::filesystem::path& pci_devices, const std::string& pci_address) {
  // hwloc reads the same file, but only as part of a discovery that opens every GPU of the node.
  std::string list;
  std::ifstream(pci_devices / pci_address / "local_cpulist") >> list;
  return list;
}

std::string common_cores(const std::string& left, const std::string& right) {
  const Cores cores = parse_cores(left);
  check_errno(hwloc_bitmap_and(cores.get(), cores.get(), parse_cores(right).get()),
              "hwloc_bitmap_and");
  return cores_text(cores);
}

Placement move_near(const std::string& gpu_cores) {
  const std::string allowed = allowed_cores();
  const std::string near = common_cores(allowed, gpu_cores);
  if (near.empty()) {
    return {allowed, gpu_cores.empty() ? "" : "far"};
  }
  const Topology topology = load_topology();
  const Cores cores = parse_cores(near);
  if (hwloc_set_cpubind(topology.get(), cores.get(), HWLOC_CPUBIND_PROCESS) != 0) {
    return {allowed, near == allowed ? "near" : ""};
  }
  // Containers often forbid this. Linux then puts pages where they are first touched, which is
  // near as well.
  static_cast<void>(
      hwloc_set_membind(topology.get(), cores.get(), HWLOC_MEMBIND_BIND, HWLOC_MEMBIND_THREAD));
  return {near, "near"};
}

}  // namespace gpumuster
