#include "src/device/host_device.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>

#include "build.hpp"
#include "src/base/clock.hpp"
#include "src/base/status.hpp"

namespace gpumuster {

double HostDevice::cache_bytes() const {
  return static_cast<double>(
      std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), sysconf(_SC_LEVEL3_CACHE_SIZE)));
}

double HostDevice::peak_bandwidth() const { return missing; }

void HostDevice::time(const std::function<void()>& enqueue, bool /*gated*/) {
  elapsed_ = seconds_of(enqueue);
}

cuda::StreamHandle HostDevice::stream() { throw Unsupported("CUDA does not run on the host"); }

const kokkos::Space& HostDevice::kokkos() {
  if constexpr (build::has_kokkos && !build::kokkos_on_gpu) {
    if (!kokkos_) {
      kokkos_ = start_kokkos(0, nullptr);
    }
    return kokkos_->space();
  } else {
    throw Unsupported("this build has no Kokkos for the host");
  }
}

double HostDevice::free_bytes() const {
  double available = std::numeric_limits<double>::infinity();
  std::ifstream memory("/proc/meminfo");
  for (std::string line; std::getline(memory, line);) {
    if (line.starts_with("MemAvailable:")) {
      available = 1024 * std::stod(line.substr(line.find(':') + 1));
    }
  }
  // Slurm puts its limit on the job's control group, some levels above the task's.
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool unified = line.starts_with("0::");
    if (!unified && line.find(":memory:") == std::string::npos) {
      continue;
    }
    std::filesystem::path folder = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (const auto& level : "." / std::filesystem::path(line.substr(line.find('/') + 1))) {
      folder /= level;
      if (double limit = 0;
          std::ifstream(folder / (unified ? "memory.max" : "memory.limit_in_bytes")) >> limit) {
        available = std::min(available, limit);
      }
    }
  }
  return available;
}

}  // namespace gpumuster
