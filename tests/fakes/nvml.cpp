// Stands in for libnvidia-ml. It lacks some functions and refuses others, as real drivers do.
// A GPU's fault at "nvml" is one of: narrow, c2c, pcie, brake, ecc, busy, remap-pending,
// remap-failed or remap-unsupported; or a value for width, generation, reasons, temperature,
// power-limit, driver, vbios, serial, corrected (errors for each reading) or visitors (who come
// once the load has begun). Or a value for xid (one event), recovery, sram, memory-temperature,
// fabric (its state), fabric-health, nvlinks-up (of 18), and for the growth at each reading of
// replays, brake-ns, and NVLink 3's nvlink-replays and nvlink-crc. With old-driver, none of those
// can be read. Or a value for fabric-mask, fabric-version (the newest that it knows), cluster,
// clique, module, default-power-limit, retirement-pending or nvlink-ber, or for the growth of
// NVLink 3's field-N and of c2c-errors. Or a value for nvlinks (how many it has), nvlink-mb-per-s,
// c2c-mb-per-s, max-width or max-generation, or for direct: the NVLinks to each other GPU, without
// a switch. With unknown-peers it does not say what they lead to.
#include <cstring>
#include <map>
#include <memory>
#include <string_view>

#include "src/evidence/driver/nvml_abi.hpp"
#include "tests/fakes/fake_fabric.hpp"
#include "tests/fakes/faults.hpp"

namespace {

using gpumuster::nvml::Handle;
using gpumuster::nvml::Result;

constexpr Result not_supported = 3;

const char* uuid_of(Handle gpu) { return reinterpret_cast<const char*>(gpu); }

bool has(Handle gpu, const char* fault) {
  return gpumuster::fakes::has_fault(uuid_of(gpu), "nvml", fault);
}

unsigned value(Handle gpu, const char* name, unsigned otherwise) {
  return static_cast<unsigned>(gpumuster::fakes::number(uuid_of(gpu), "nvml", name, otherwise));
}

template <class T>
Result give(T* to, T value) {
  *to = value;
  return gpumuster::nvml::success;
}

/// Counters start high, since only their growth may count.
unsigned long long grown(Handle gpu, const char* name) {
  static std::map<std::string, unsigned long long> counts;
  return 5000 + (counts[name] += value(gpu, name, 0));
}

bool is_set(Handle gpu, const char* name) {
  return gpumuster::fakes::setting(uuid_of(gpu), "nvml", name).has_value();
}

std::optional<unsigned long long> field_of(Handle gpu, unsigned id, unsigned link) {
  namespace field = gpumuster::nvml::field;
  switch (id) {
    case field::recovery_action:
      return is_set(gpu, "recovery") ? std::optional(value(gpu, "recovery", 0)) : std::nullopt;
    case field::memory_temperature:
      return value(gpu, "memory-temperature", 65);
    case field::power_brake_nanoseconds:
      return grown(gpu, "brake-ns");
    case field::nvlink_replays:
      return link == 3 ? grown(gpu, "nvlink-replays") : 7;
    case field::nvlink_crc_errors:
      return link == 3 ? grown(gpu, "nvlink-crc") : 7;
    case field::nvlink_mb_per_s:
      return value(gpu, "nvlink-mb-per-s", 26562);
    case field::c2c_mb_per_s:
      return value(gpu, "c2c-mb-per-s", 0);
    case field::c2c_links:
      return has(gpu, "c2c") ? std::optional(10U) : std::nullopt;
    case field::c2c_errors.front():
      return link == 3 ? grown(gpu, "c2c-errors") : 7;
    case field::nvlink5_effective_error_rate:
      // The second is how the driver says that there were no errors.
      return link == 3 ? value(gpu, "nvlink-ber", 0xfff) : 0xfff;
    default:
      const std::string name = "field-" + std::to_string(id);
      return is_set(gpu, name.c_str()) && link == 3 ? std::optional(grown(gpu, name.c_str()))
                                                    : std::nullopt;
  }
}

struct FakeEvents {
  unsigned xid = 0;
  int waits = 0;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
extern "C" {

Result nvmlInit_v2() { return 0; }
Result nvmlShutdown() { return 0; }

Result nvmlDeviceGetHandleByUUID(const char* uuid, Handle* gpu) {
  static std::map<std::string, std::string> known;
  std::string& kept = known.try_emplace(uuid, uuid).first->second;
  return kept.starts_with("GPU-") ? give(gpu, reinterpret_cast<Handle>(kept.data())) : 6;
}

Result nvmlDeviceGetP2PStatus(Handle gpu, Handle other, int /*capability*/, unsigned* status) {
  return give(status, gpumuster::fakes::Way{uuid_of(gpu), uuid_of(other)}.has_nvlink() ? 0U : 5U);
}
Result nvmlDeviceGetTopologyCommonAncestor(Handle gpu, Handle other, unsigned* level) {
  return give(level, gpumuster::fakes::Way{uuid_of(gpu), uuid_of(other)}.is_near() ? 10U : 50U);
}

Result nvmlSystemGetDriverVersion(char* text, unsigned size) {
  const auto version = gpumuster::fakes::setting(gpumuster::fakes::node(), "nvml", "driver");
  std::strncpy(text, version.value_or("999.1").c_str(), size);
  return 0;
}

Result nvmlDeviceGetSerial(Handle gpu, char* text, unsigned size) {
  const auto serial = gpumuster::fakes::setting(uuid_of(gpu), "nvml", "serial");
  std::strncpy(text, serial.value_or("").c_str(), size);
  return serial ? 0 : not_supported;
}
Result nvmlDeviceGetVbiosVersion(Handle gpu, char* text, unsigned size) {
  const auto version = gpumuster::fakes::setting(uuid_of(gpu), "nvml", "vbios");
  std::strncpy(text, version.value_or("96.00.99.00.01").c_str(), size);
  return 0;
}
Result nvmlDeviceGetPowerUsage(Handle /*gpu*/, unsigned* /*milliwatts*/) { return not_supported; }
Result nvmlDeviceGetEnforcedPowerLimit(Handle gpu, unsigned* milliwatts) {
  return give(milliwatts, 1000 * value(gpu, "power-limit", 700));
}
Result nvmlDeviceGetPowerManagementDefaultLimit(Handle gpu, unsigned* milliwatts) {
  return give(milliwatts, 1000 * value(gpu, "default-power-limit", 700));
}
Result nvmlDeviceGetModuleId(Handle gpu, unsigned* module) {
  return is_set(gpu, "module") ? give(module, value(gpu, "module", 1)) : not_supported;
}
Result nvmlDeviceGetRetiredPagesPendingStatus(Handle gpu, unsigned* is_pending) {
  return is_set(gpu, "retirement-pending") ? give(is_pending, value(gpu, "retirement-pending", 0))
                                           : not_supported;
}
Result nvmlDeviceGetTemperature(Handle gpu, int /*sensor*/, unsigned* degrees) {
  return give(degrees, value(gpu, "temperature", 60));
}
Result nvmlDeviceGetMaxPcieLinkGeneration(Handle gpu, unsigned* generation) {
  return give(generation, value(gpu, "max-generation", 5));
}
Result nvmlDeviceGetCurrPcieLinkGeneration(Handle gpu, unsigned* generation) {
  return give(generation, value(gpu, "generation", 5));
}
Result nvmlDeviceGetMaxPcieLinkWidth(Handle gpu, unsigned* width) {
  return give(width, value(gpu, "max-width", 16));
}
Result nvmlDeviceGetCurrPcieLinkWidth(Handle gpu, unsigned* width) {
  return give(width, has(gpu, "narrow") || has(gpu, "c2c") ? 8U : value(gpu, "width", 16));
}
Result nvmlDeviceGetC2cModeInfoV(Handle gpu, unsigned* enabled) {
  return has(gpu, "c2c") ? give(enabled, 1U) : not_supported;
}

Result nvmlDeviceGetCurrentClocksThrottleReasons(Handle gpu, unsigned long long* reasons) {
  return give(reasons, has(gpu, "brake") ? 0x88ULL : value(gpu, "reasons", 0x04));
}

Result nvmlDeviceGetTotalEccErrors(Handle gpu, int kind, int /*counter*/,
                                   unsigned long long* count) {
  static unsigned long long corrected_readings = 0;
  if (kind == gpumuster::nvml::errors_corrected && !has(gpu, "ecc")) {
    return give(count, corrected_readings++ * value(gpu, "corrected", 0));
  }
  return give(count, has(gpu, "ecc") ? 2ULL : 0ULL);
}

Result nvmlDeviceGetRemappedRows(Handle gpu, unsigned* corrected, unsigned* uncorrected,
                                 unsigned* pending, unsigned* failed) {
  *corrected = 0;
  *pending = has(gpu, "remap-pending") ? 1 : 0;
  *failed = has(gpu, "remap-failed") ? 1 : 0;
  *uncorrected = *pending + *failed;
  return has(gpu, "remap-unsupported") ? not_supported : gpumuster::nvml::success;
}

Result nvmlDeviceGetComputeRunningProcesses_v3(Handle gpu, unsigned* count,
                                               gpumuster::nvml::ProcessInfo* /*list*/) {
  static unsigned readings = 0;
  const unsigned visitors = readings++ > 0 ? value(gpu, "visitors", 0) : 0;
  return give(count, has(gpu, "busy") ? 2U : visitors + std::min(visitors, 1U));
}

Result nvmlDeviceGetIndex(Handle gpu, unsigned* index) {
  return give(index, static_cast<unsigned>(std::string_view(uuid_of(gpu)).back() - '0'));
}

Result nvmlDeviceGetFieldValues(Handle gpu, int /*count*/, gpumuster::nvml::FieldValue* field) {
  const auto number = field_of(gpu, field->field, field->scope);
  field->result = number && !has(gpu, "old-driver") ? 0 : not_supported;
  field->type = gpumuster::nvml::ValueType::u32;
  // The rest of the union holds whatever was there.
  field->bits = number.value_or(0) | 0xdeadULL << 32U;
  return 0;
}

Result nvmlDeviceGetPcieReplayCounter(Handle gpu, unsigned* count) {
  return has(gpu, "old-driver") ? not_supported
                                : give(count, static_cast<unsigned>(grown(gpu, "replays")));
}

Result nvmlDeviceGetSramEccErrorStatus(Handle gpu, gpumuster::nvml::SramStatus* status) {
  return has(gpu, "old-driver") ? not_supported
                                : give(&status->is_over_threshold, value(gpu, "sram", 0));
}

Result nvmlDeviceGetNvLinkState(Handle gpu, unsigned link, unsigned* is_up) {
  constexpr Result invalid_argument = 2;
  if (link >= value(gpu, "nvlinks", 18)) {
    return invalid_argument;
  }
  return has(gpu, "pcie") || has(gpu, "old-driver")
             ? not_supported
             : give(is_up, link < value(gpu, "nvlinks-up", 18) ? 1U : 0U);
}

Result nvmlDeviceGetNvLinkRemoteDeviceType(Handle gpu, unsigned /*link*/, unsigned* type) {
  namespace nvml = gpumuster::nvml;
  return has(gpu, "unknown-peers")
             ? not_supported
             : give(type, is_set(gpu, "direct") ? nvml::nvlink_to_gpu : nvml::nvlink_to_switch);
}
Result nvmlDeviceGetNvLinkRemotePciInfo_v2(Handle gpu, unsigned link,
                                           gpumuster::nvml::PciInfo* end) {
  return give(&end->bus, link / value(gpu, "direct", 18));
}

Result nvmlDeviceGetGpuFabricInfoV(Handle gpu, gpumuster::nvml::FabricInfo* fabric) {
  constexpr Result version_mismatch = 25;
  const unsigned version = fabric->version >> 24U;
  if (version > value(gpu, "fabric-version", 3)) {
    return version_mismatch;
  }
  fabric->first.state =
      value(gpu, "fabric", has(gpu, "pcie") ? 0 : gpumuster::nvml::fabric_completed);
  fabric->first.cluster.back() = value(gpu, "cluster", 0);
  fabric->first.clique = value(gpu, "clique", 0);
  // Four faults that are false, and a configuration that is right.
  fabric->health_mask = value(gpu, "fabric-mask", 0x1aa);
  if (version == 3) {
    fabric->health = value(gpu, "fabric-health", 1);
  }
  return has(gpu, "old-driver") ? not_supported : 0;
}

Result nvmlEventSetCreate(FakeEvents** set) {
  return give(set, std::make_unique<FakeEvents>().release());
}
Result nvmlEventSetFree(FakeEvents* set) {
  const std::unique_ptr<FakeEvents> owner(set);
  return 0;
}
Result nvmlDeviceRegisterEvents(Handle gpu, unsigned long long /*kinds*/, FakeEvents* set) {
  return has(gpu, "old-driver") ? not_supported : give(&set->xid, value(gpu, "xid", 0));
}
Result nvmlEventSetWait_v2(FakeEvents* set, gpumuster::nvml::Event* event,
                           unsigned /*milliseconds*/) {
  constexpr Result timeout = 10;
  return set->xid != 0 && ++set->waits == 1 ? give(&event->xid, 0ULL + set->xid) : timeout;
}
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
