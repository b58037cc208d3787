// Holds every declaration of nvml_abi.hpp against NVIDIA's header.
#include "src/evidence/driver/nvml_abi.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <type_traits>
#include <vector>

#ifdef GPUMUSTER_NVML_HEADER
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include GPUMUSTER_NVML_HEADER
#endif

namespace gpumuster {
namespace {

#if defined(NVML_API_VERSION) && NVML_API_VERSION >= 13

/// What a caller must get right about a parameter. An enumeration passes as a number.
template <class T>
std::string passed_as() {
  if constexpr (std::is_same_v<T, nvml::Handle> || std::is_same_v<T, nvmlDevice_t>) {
    return "device";
  } else if constexpr (std::is_same_v<T, nvml::EventSet> || std::is_same_v<T, nvmlEventSet_t>) {
    return "event set";
  } else if constexpr (std::is_pointer_v<T>) {
    return "pointer to " + passed_as<std::remove_pointer_t<T>>();
  } else {
    return (std::is_floating_point_v<T> ? "real of " : "bytes: ") + std::to_string(sizeof(T));
  }
}

template <class... Ours, class Returned, class... Theirs>
void expect_same_call(nvml::Function<Ours...> ours, Returned (* /*theirs*/)(Theirs...)) {
  EXPECT_EQ((std::vector<std::string>{passed_as<nvml::Result>(), passed_as<Ours>()...}),
            (std::vector<std::string>{passed_as<Returned>(), passed_as<Theirs>()...}))
      << ours.name;
}

TEST(NvmlHeader, HasEveryFunctionAsWeCallIt) {
// NOLINTNEXTLINE(cppcoreguidelines-macro-usage)
#define GPUMUSTER_COMPARE(name, ...) expect_same_call(nvml::name, decltype(&::name){});
  GPUMUSTER_NVML_FUNCTIONS(GPUMUSTER_COMPARE)
#undef GPUMUSTER_COMPARE
}

TEST(NvmlHeader, HasOurConstants) {
  const auto type = [](nvml::ValueType value) { return static_cast<int>(value); };
  const auto action = [](std::string_view name) {
    return std::ranges::find(nvml::recovery_actions, name) - nvml::recovery_actions.begin();
  };
  const auto same = [](auto ours, auto theirs) {
    return std::pair(static_cast<long long>(ours), static_cast<long long>(theirs));
  };
  int place = 0;
  for (const auto& [ours, theirs] :
       {same(nvml::success, NVML_SUCCESS),
        same(nvml::insufficient_size, NVML_ERROR_INSUFFICIENT_SIZE),
        same(nvml::function_not_found, NVML_ERROR_FUNCTION_NOT_FOUND),
        same(nvml::clock_sm, NVML_CLOCK_SM),
        same(nvml::clock_memory, NVML_CLOCK_MEM),
        same(nvml::sensor_gpu, NVML_TEMPERATURE_GPU),
        same(nvml::threshold_of_memory, NVML_TEMPERATURE_THRESHOLD_MEM_MAX),
        same(nvml::errors_corrected, NVML_MEMORY_ERROR_TYPE_CORRECTED),
        same(nvml::errors_uncorrected, NVML_MEMORY_ERROR_TYPE_UNCORRECTED),
        same(nvml::counter_volatile, NVML_VOLATILE_ECC),
        same(nvml::capability_nvlink, NVML_P2P_CAPS_INDEX_NVLINK),
        same(nvml::capability_is_there, NVML_P2P_STATUS_OK),
        same(nvml::xid_events, nvmlEventTypeXidCriticalError),
        same(nvml::most_nvlinks >= NVML_NVLINK_MAX_LINKS, true),
        same(nvml::text_size, NVML_DEVICE_UUID_V2_BUFFER_SIZE),
        same(nvml::clock_setting, nvmlClocksThrottleReasonApplicationsClocksSetting),
        same(nvml::hardware_slowdown, nvmlClocksThrottleReasonHwSlowdown),
        same(nvml::software_thermal, nvmlClocksThrottleReasonSwThermalSlowdown),
        same(nvml::hardware_thermal, nvmlClocksThrottleReasonHwThermalSlowdown),
        same(nvml::power_brake, nvmlClocksThrottleReasonHwPowerBrakeSlowdown),
        same(nvml::old_nvlink_replays, NVML_NVLINK_ERROR_DL_REPLAY),
        same(nvml::old_nvlink_recoveries, NVML_NVLINK_ERROR_DL_RECOVERY),
        same(nvml::old_nvlink_crc_errors, NVML_NVLINK_ERROR_DL_CRC_FLIT),
        same(nvml::field::memory_temperature, NVML_FI_DEV_MEMORY_TEMP),
        same(nvml::field::nvlink_replays, NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY),
        same(nvml::field::nvlink_recoveries, NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY),
        same(nvml::field::nvlink_crc_errors, NVML_FI_DEV_NVLINK_ERROR_DL_CRC),
        same(nvml::field::power_brake_nanoseconds,
             NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN),
        same(nvml::field::instant_power, NVML_FI_DEV_POWER_INSTANT),
        same(nvml::field::nvlink5_bad_packets, NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS),
        same(nvml::field::nvlink5_recoveries, NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS),
        same(nvml::field::nvlink5_malformed_packets,
             NVML_FI_DEV_NVLINK_COUNT_MALFORMED_PACKET_ERRORS),
        same(nvml::field::nvlink5_overruns, NVML_FI_DEV_NVLINK_COUNT_BUFFER_OVERRUN_ERRORS),
        same(nvml::field::nvlink5_remote_errors, NVML_FI_DEV_NVLINK_COUNT_RCV_REMOTE_ERRORS),
        same(nvml::field::nvlink5_bad_headers, NVML_FI_DEV_NVLINK_COUNT_RCV_GENERAL_ERRORS),
        same(nvml::field::nvlink5_integrity_errors,
             NVML_FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS),
        same(nvml::field::nvlink5_effective_errors, NVML_FI_DEV_NVLINK_COUNT_EFFECTIVE_ERRORS),
        same(nvml::field::nvlink5_effective_error_rate, NVML_FI_DEV_NVLINK_COUNT_EFFECTIVE_BER),
        same(nvml::field::nvlink5_symbol_errors, NVML_FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS),
        same(nvml::nvlink_to_gpu, NVML_NVLINK_DEVICE_TYPE_GPU),
        same(nvml::nvlink_to_switch, NVML_NVLINK_DEVICE_TYPE_SWITCH),
        same(nvml::field::old_nvlink_mb_per_s, NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON),
        same(nvml::field::nvlink_mb_per_s, NVML_FI_DEV_NVLINK_GET_SPEED),
        same(nvml::field::c2c_mb_per_s, NVML_FI_DEV_C2C_LINK_GET_MAX_BW),
        same(nvml::field::c2c_links, NVML_FI_DEV_C2C_LINK_COUNT),
        same(nvml::field::c2c_errors[0], NVML_FI_DEV_C2C_LINK_ERROR_INTR),
        same(nvml::field::c2c_errors[1], NVML_FI_DEV_C2C_LINK_ERROR_REPLAY),
        same(nvml::field::c2c_errors[2], NVML_FI_DEV_C2C_LINK_ERROR_REPLAY_B2B),
        same(nvml::fabric_degraded_bits, NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_DEGRADED_BW),
        same(nvml::fabric_route_bits[0], NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_RECOVERY),
        same(nvml::fabric_route_bits[1], NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ROUTE_UNHEALTHY),
        same(nvml::fabric_route_bits[2], NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_ACCESS_TIMEOUT_RECOVERY),
        same(nvml::fabric_configuration_bits,
             NVML_GPU_FABRIC_HEALTH_MASK_SHIFT_INCORRECT_CONFIGURATION),
        same(nvml::SecondFabricInfo().version, nvmlGpuFabricInfo_v2),
        same(nvml::field::recovery_action, NVML_FI_DEV_GET_GPU_RECOVERY_ACTION),
        same(action("none"), NVML_GPU_RECOVERY_ACTION_NONE),
        same(action("reset"), NVML_GPU_RECOVERY_ACTION_GPU_RESET),
        same(action("reboot"), NVML_GPU_RECOVERY_ACTION_NODE_REBOOT),
        same(action("drain-p2p"), NVML_GPU_RECOVERY_ACTION_DRAIN_P2P),
        same(action("drain-and-reset"), NVML_GPU_RECOVERY_ACTION_DRAIN_AND_RESET),
        same(type(nvml::ValueType::f64), NVML_VALUE_TYPE_DOUBLE),
        same(type(nvml::ValueType::u32), NVML_VALUE_TYPE_UNSIGNED_INT),
        same(type(nvml::ValueType::unsigned_long), NVML_VALUE_TYPE_UNSIGNED_LONG),
        same(type(nvml::ValueType::u64), NVML_VALUE_TYPE_UNSIGNED_LONG_LONG),
        same(type(nvml::ValueType::i64), NVML_VALUE_TYPE_SIGNED_LONG_LONG),
        same(type(nvml::ValueType::i32), NVML_VALUE_TYPE_SIGNED_INT),
        same(type(nvml::ValueType::u16), NVML_VALUE_TYPE_UNSIGNED_SHORT),
        same(nvml::fabric_absent, NVML_GPU_FABRIC_STATE_NOT_SUPPORTED),
        same(nvml::fabric_completed, NVML_GPU_FABRIC_STATE_COMPLETED),
        same(nvml::fabric_unhealthy, NVML_GPU_FABRIC_HEALTH_SUMMARY_UNHEALTHY),
        same(nvml::fabric_limited, NVML_GPU_FABRIC_HEALTH_SUMMARY_LIMITED_CAPACITY),
        same(nvml::SramStatus().version, nvmlEccSramErrorStatus_v1),
        same(nvml::FabricInfo().version, nvmlGpuFabricInfo_v3),
        same(10 * (nvml::meetings.size() - 1), NVML_TOPOLOGY_SYSTEM)}) {
    EXPECT_EQ(ours, theirs) << "entry " << place;
    ++place;
  }
}

TEST(NvmlHeader, HasOurFieldsInTheirPlaces) {
  EXPECT_EQ(offsetof(nvml::FieldValue, field), offsetof(nvmlFieldValue_t, fieldId));
  EXPECT_EQ(offsetof(nvml::FieldValue, scope), offsetof(nvmlFieldValue_t, scopeId));
  EXPECT_EQ(offsetof(nvml::FieldValue, type), offsetof(nvmlFieldValue_t, valueType));
  EXPECT_EQ(offsetof(nvml::FieldValue, result), offsetof(nvmlFieldValue_t, nvmlReturn));
  EXPECT_EQ(offsetof(nvml::FieldValue, bits), offsetof(nvmlFieldValue_t, value));
  EXPECT_EQ(offsetof(nvml::PciInfo, domain), offsetof(nvmlPciInfo_t, domain));
  EXPECT_EQ(offsetof(nvml::PciInfo, bus), offsetof(nvmlPciInfo_t, bus));
  EXPECT_EQ(offsetof(nvml::PciInfo, device), offsetof(nvmlPciInfo_t, device));
  EXPECT_EQ(offsetof(nvml::Event, xid), offsetof(nvmlEventData_t, eventData));
  EXPECT_EQ(offsetof(nvml::SramStatus, is_over_threshold),
            offsetof(nvmlEccSramErrorStatus_t, bThresholdExceeded));
  EXPECT_EQ(offsetof(nvml::FirstFabricInfo, status), offsetof(nvmlGpuFabricInfo_t, status));
  EXPECT_EQ(offsetof(nvml::FirstFabricInfo, state), offsetof(nvmlGpuFabricInfo_t, state));
  EXPECT_EQ(offsetof(nvml::FabricInfo, first.status), offsetof(nvmlGpuFabricInfoV_t, status));
  EXPECT_EQ(offsetof(nvml::FabricInfo, first.state), offsetof(nvmlGpuFabricInfoV_t, state));
  EXPECT_EQ(offsetof(nvml::FabricInfo, health_mask), offsetof(nvmlGpuFabricInfo_v2_t, healthMask));
  EXPECT_EQ(offsetof(nvml::FabricInfo, health), offsetof(nvmlGpuFabricInfoV_t, healthSummary));
}

#else

TEST(NvmlHeader, IsPresent) { GTEST_SKIP() << "this build found no nvml.h of CUDA 13 or later"; }

#endif

}  // namespace
}  // namespace gpumuster
