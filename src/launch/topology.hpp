// Owners of hwloc's handles. Sets of cores are lists such as "0-3,8".
#pragma once

#include <hwloc.h>

#include <memory>
#include <string>

#include "src/base/errors.hpp"

namespace gpumuster {

using Cores = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;
using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

inline Cores parse_cores(const std::string& list) {
  Cores cores(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  if (!cores) {
    throw std::bad_alloc();
  }
  check_errno(hwloc_bitmap_list_sscanf(cores.get(), list.c_str()), "hwloc_bitmap_list_sscanf");
  return cores;
}

inline std::string cores_text(const Cores& cores) {
  std::string list(check_errno(hwloc_bitmap_list_snprintf(nullptr, 0, cores.get()), "hwloc"), '\0');
  check_errno(hwloc_bitmap_list_snprintf(list.data(), list.size() + 1, cores.get()), "hwloc");
  return list;
}

/// It holds what the job's control group allows, which may be more than the rank is bound to.
inline Topology load_topology() {
  hwloc_topology_t raw = nullptr;
  check_errno(hwloc_topology_init(&raw), "hwloc_topology_init");
  Topology topology(raw, hwloc_topology_destroy);
  check_errno(hwloc_topology_load(raw), "hwloc_topology_load");
  return topology;
}

}  // namespace gpumuster
