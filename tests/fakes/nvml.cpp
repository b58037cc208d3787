// Stands in for libnvidia-ml. It lacks some functions and refuses others, as real drivers do.
// A GPU's fault at "nvml" is one of: narrow, c2c, brake, ecc, busy.
#include <cstring>

#include "src/device/nvml_abi.hpp"
#include "tests/fakes/faults.hpp"

namespace {

using gpumuster::nvml::Handle;
using gpumuster::nvml::Result;

constexpr Result not_supported = 3;

bool has(Handle gpu, const char* fault) {
  return gpumuster::fakes::fault(reinterpret_cast<const char*>(gpu), "nvml") == fault;
}

template <class T>
Result give(T* to, T value) {
  *to = value;
  return gpumuster::nvml::success;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
extern "C" {

Result nvmlInit_v2() { return 0; }
Result nvmlShutdown() { return 0; }

Result nvmlDeviceGetHandleByUUID(const char* uuid, Handle* gpu) {
  static std::string known;
  known = uuid;
  return known.starts_with("GPU-") ? give(gpu, reinterpret_cast<Handle>(known.data())) : 6;
}

Result nvmlSystemGetDriverVersion(char* text, unsigned size) {
  std::strncpy(text, "999.1", size);
  return 0;
}

Result nvmlDeviceGetSerial(Handle /*gpu*/, char* /*text*/, unsigned /*size*/) {
  return not_supported;
}
Result nvmlDeviceGetPowerUsage(Handle /*gpu*/, unsigned* /*milliwatts*/) { return not_supported; }
Result nvmlDeviceGetEnforcedPowerLimit(Handle /*gpu*/, unsigned* milliwatts) {
  return give(milliwatts, 700'000U);
}
Result nvmlDeviceGetTemperature(Handle /*gpu*/, int /*sensor*/, unsigned* degrees) {
  return give(degrees, 60U);
}
Result nvmlDeviceGetMaxPcieLinkWidth(Handle /*gpu*/, unsigned* width) { return give(width, 16U); }
Result nvmlDeviceGetCurrPcieLinkWidth(Handle gpu, unsigned* width) {
  return give(width, has(gpu, "narrow") || has(gpu, "c2c") ? 8U : 16U);
}
Result nvmlDeviceGetC2cModeInfoV(Handle gpu, unsigned* enabled) {
  return has(gpu, "c2c") ? give(enabled, 1U) : not_supported;
}

Result nvmlDeviceGetCurrentClocksThrottleReasons(Handle gpu, unsigned long long* reasons) {
  return give(reasons, has(gpu, "brake") ? 0x88ULL : 0x04ULL);
}

Result nvmlDeviceGetTotalEccErrors(Handle gpu, int /*kind*/, int /*counter*/,
                                   unsigned long long* count) {
  return give(count, has(gpu, "ecc") ? 2ULL : 0ULL);
}

Result nvmlDeviceGetComputeRunningProcesses_v3(Handle gpu, unsigned* count,
                                               gpumuster::nvml::ProcessInfo* /*list*/) {
  return give(count, has(gpu, "busy") ? 2U : 0U);
}
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
