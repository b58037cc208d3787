#include "src/cluster/placement.hpp"

#include <hwloc.h>

#include <fstream>
#include <memory>

#include "src/base/errors.hpp"

namespace gpumuster {
namespace {

using Cores = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;
using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

Cores parse(const std::string& list) {
  Cores cores(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (!cores) {
    throw std::bad_alloc();
  }
  check_errno(hwloc_bitmap_list_sscanf(cores.get(), list.c_str()), "hwloc_bitmap_list_sscanf");
  return cores;
}

std::string text_of(const Cores& cores) {
  std::string list(check_errno(hwloc_bitmap_list_snprintf(nullptr, 0, cores.get()), "hwloc"), '\0');
  check_errno(hwloc_bitmap_list_snprintf(list.data(), list.size() + 1, cores.get()), "hwloc");
  return list;
}

Topology load_topology() {
  hwloc_topology_t raw = nullptr;
  check_errno(hwloc_topology_init(&raw), "hwloc_topology_init");
  Topology topology(raw, hwloc_topology_destroy);
  check_errno(hwloc_topology_load(raw), "hwloc_topology_load");
  return topology;
}

}  // namespace

std::string allowed_cores() {
  const Cores cores = parse("");
  check_errno(hwloc_get_cpubind(load_topology().get(), cores.get(), HWLOC_CPUBIND_THREAD),
              "hwloc_get_cpubind");
  return text_of(cores);
}

std::string cores_near(const std::filesystem::path& pci_devices, const std::string& pci_address) {
  // hwloc reads the same file, but only as part of a discovery that opens every GPU of the node.
  std::string list;
  std::ifstream(pci_devices / pci_address / "local_cpulist") >> list;
  return list;
}

std::string common_cores(const std::string& left, const std::string& right) {
  const Cores cores = parse(left);
  check_errno(hwloc_bitmap_and(cores.get(), cores.get(), parse(right).get()), "hwloc_bitmap_and");
  return text_of(cores);
}

Placement move_near(const std::string& gpu_cores) {
  const std::string allowed = allowed_cores();
  const std::string near = common_cores(allowed, gpu_cores);
  if (near.empty()) {
    return {allowed, gpu_cores.empty() ? "" : "far"};
  }
  const Topology topology = load_topology();
  const Cores cores = parse(near);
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
