#include "src/evidence/driver/nvml_library.hpp"

#include <bit>
#include <cstdint>

#include "src/record/gpu.hpp"

namespace gpumuster {

NvmlLibrary::NvmlLibrary(const std::string& library, const std::string& uuid)
    : library_(uuid.empty() ? nullptr : dlopen(library.c_str(), RTLD_NOW)),
      started_(call(nvml::nvmlInit_v2) == nvml::success) {
  if (!started_ || call(nvml::nvmlDeviceGetHandleByUUID, uuid.c_str(), &gpu_) != nvml::success) {
    gpu_ = nullptr;
    return;
  }
  if (!is_mig_slice(uuid) ||
      call(nvml::nvmlDeviceGetDeviceHandleFromMigDeviceHandle, gpu_, &card_) != nvml::success) {
    card_ = gpu_;
  }
}

double NvmlLibrary::field(unsigned id, unsigned scope) const {
  nvml::FieldValue value{.field = id, .scope = scope};
  if (!available() || call(nvml::nvmlDeviceGetFieldValues, card_, 1, &value) != nvml::success ||
      value.result != nvml::success) {
    return missing;
  }
  switch (value.type) {
    case nvml::ValueType::f64:
      return std::bit_cast<double>(value.bits);
    case nvml::ValueType::u32:
      return static_cast<std::uint32_t>(value.bits);
    case nvml::ValueType::i32:
      return static_cast<std::int32_t>(value.bits);
    case nvml::ValueType::u16:
      return static_cast<std::uint16_t>(value.bits);
    default:
      return static_cast<double>(static_cast<std::int64_t>(value.bits));
  }
}

double NvmlLibrary::process_count() const {
  std::array<nvml::ProcessInfo, 128> processes{};
  unsigned count = processes.size();
  const nvml::Result result = available() ? call(nvml::nvmlDeviceGetComputeRunningProcesses_v3,
                                                 gpu_, &count, processes.data())
                                          : nvml::function_not_found;
  return result == nvml::success || result == nvml::insufficient_size ? count : missing;
}

nvml::FabricInfo NvmlLibrary::fabric() const {
  for (const unsigned version : {nvml::FabricInfo().version, nvml::SecondFabricInfo().version}) {
    if (nvml::FabricInfo fabric{.version = version};
        available() && call(nvml::nvmlDeviceGetGpuFabricInfoV, card_, &fabric) == nvml::success) {
      return fabric;
    }
  }
  nvml::FabricInfo fabric;
  return available() &&
                 call(nvml::nvmlDeviceGetGpuFabricInfo, card_, &fabric.first) == nvml::success
             ? fabric
             : nvml::FabricInfo();
}

NvmlLibrary::~NvmlLibrary() {
  if (started_) {
    call(nvml::nvmlShutdown);
  }
}

}  // namespace gpumuster
