#include "src/evidence/driver/mig_slices.hpp"

#include "src/evidence/driver/nvml_library.hpp"

namespace gpumuster {
namespace {

/// The things that one call counts and another hands out by index. An index may be vacant.
template <class... Owner>
std::vector<nvml::Handle> handles(const NvmlLibrary& library, auto count_them, auto get_one,
                                  Owner... owner) {
  std::vector<nvml::Handle> found;
  unsigned count = 0;
  if (library.call(count_them, owner..., &count) != nvml::success) {
    return found;
  }
  for (unsigned index = 0; index < count; ++index) {
    if (nvml::Handle handle = nullptr;
        library.call(get_one, owner..., index, &handle) == nvml::success) {
      found.push_back(handle);
    }
  }
  return found;
}

}  // namespace

std::vector<std::string> slices_beside(const std::string& slice, const std::string& nvml_library) {
  const NvmlLibrary library(nvml_library, slice);
  std::vector<std::string> uuids;
  for (const nvml::Handle card :
       handles(library, nvml::nvmlDeviceGetCount_v2, nvml::nvmlDeviceGetHandleByIndex_v2)) {
    const std::vector<nvml::Handle> slices =
        handles(library, nvml::nvmlDeviceGetMaxMigDeviceCount,
                nvml::nvmlDeviceGetMigDeviceHandleByIndex, card);
    for (const nvml::Handle part : slices.empty() ? std::vector{card} : slices) {
      uuids.push_back(library.text(nvml::nvmlDeviceGetUUID, part));
    }
  }
  std::erase(uuids, "");
  return uuids;
}

}  // namespace gpumuster
