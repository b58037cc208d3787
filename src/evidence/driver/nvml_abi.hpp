// The part of NVML's binary interface that gpumuster calls. Many toolkits lack nvml.h, and login
// nodes lack the library, so neither is needed to build. A test holds all of it against the header.
#pragma once

#include <array>

namespace gpumuster::nvml {

using Result = int;
using Handle = struct OpaqueDevice*;
using EventSet = struct OpaqueEventSet*;
using Count = unsigned long long;

constexpr Result success = 0;
constexpr Result insufficient_size = 7;
constexpr Result function_not_found = 13;
constexpr int clock_sm = 1;
constexpr int clock_memory = 2;
constexpr int sensor_gpu = 0;
constexpr int threshold_of_memory = 2;
constexpr int errors_corrected = 0;
constexpr int errors_uncorrected = 1;
constexpr int counter_volatile = 0;
constexpr int capability_nvlink = 2;
constexpr int capability_is_there = 0;
constexpr Count xid_events = 8;
constexpr unsigned most_nvlinks = 36;
constexpr unsigned nvlink_to_gpu = 0;
constexpr unsigned nvlink_to_switch = 2;
/// Enough for a serial number and for a VBIOS or driver version.
constexpr unsigned text_size = 96;

/// Reasons for a lowered clock. The power cap, which every healthy GPU meets, is not among them.
constexpr Count clock_setting = 0x02;
constexpr Count hardware_slowdown = 0x08;
constexpr Count software_thermal = 0x20;
constexpr Count hardware_thermal = 0x40;
constexpr Count power_brake = 0x80;

/// An NVLink's counters before Ampere.
constexpr int old_nvlink_replays = 0;
constexpr int old_nvlink_recoveries = 1;
constexpr int old_nvlink_crc_errors = 2;

namespace field {
constexpr unsigned memory_temperature = 82;
/// This, `nvlink_mb_per_s` and `c2c_mb_per_s` are of one link.
constexpr unsigned old_nvlink_mb_per_s = 90;
constexpr unsigned nvlink_replays = 161;
constexpr unsigned nvlink_recoveries = 162;
constexpr unsigned nvlink_crc_errors = 163;
constexpr unsigned nvlink_mb_per_s = 164;
constexpr unsigned c2c_links = 170;
constexpr unsigned c2c_mb_per_s = 172;
constexpr unsigned instant_power = 186;
constexpr unsigned nvlink5_malformed_packets = 206;
constexpr unsigned nvlink5_overruns = 207;
constexpr unsigned nvlink5_bad_packets = 208;
constexpr unsigned nvlink5_remote_errors = 209;
constexpr unsigned nvlink5_bad_headers = 210;
constexpr unsigned nvlink5_integrity_errors = 211;
constexpr unsigned nvlink5_recoveries = 215;
constexpr unsigned nvlink5_effective_errors = 219;
/// Bits 8 to 11 times ten to the minus bits 0 to 7.
constexpr unsigned nvlink5_effective_error_rate = 220;
constexpr unsigned nvlink5_symbol_errors = 221;
constexpr unsigned recovery_action = 230;
inline constexpr std::array c2c_errors{231U, 232U, 233U};
constexpr unsigned power_brake_nanoseconds = 271;
}  // namespace field

/// In earlier ones, that field's number stands for a setting of power smoothing.
constexpr const char* first_driver_with_brake_field = "580.82";

/// The levels of topology, which count in tens. The first is for two GPUs on one board.
inline constexpr std::array meetings{"PIX", "PIX", "PXB", "PHB", "NODE", "SYS"};

/// In the order of their numbers.
inline constexpr std::array recovery_actions{"none",      "reset",           "reboot",
                                             "drain-p2p", "drain-and-reset", "recover-imex"};

enum class ValueType : int { f64, u32, unsigned_long, u64, i64, i32, u16 };  // NOLINT(*-enum-size)

struct FieldValue {
  unsigned field;
  /// For a link's counter, the link.
  unsigned scope;
  long long timestamp;
  long long latency;
  ValueType type;
  Result result;
  /// A union of the types above.
  Count bits;
};

struct ProcessInfo {
  unsigned pid;
  Count used_bytes;
  unsigned gpu_instance;
  unsigned compute_instance;
};

struct PciInfo {
  std::array<char, 16> short_address;
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned model;
  unsigned board;
  std::array<char, 32> address;
};

struct Event {
  Handle device;
  Count type;
  Count xid;
  unsigned gpu_instance;
  unsigned compute_instance;
};

template <class Struct>
constexpr unsigned versioned(unsigned version) {
  return sizeof(Struct) | (version << 24U);
}

struct SramStatus {
  unsigned version = versioned<SramStatus>(1);
  std::array<Count, 11> counts{};
  unsigned is_over_threshold = 0;
};

constexpr unsigned char fabric_absent = 0;
constexpr unsigned char fabric_completed = 3;
constexpr unsigned char fabric_unhealthy = 2;
constexpr unsigned char fabric_limited = 3;

/// The places in the health mask of two bits that are 1 for a fault.
constexpr unsigned fabric_degraded_bits = 0;
inline constexpr std::array fabric_route_bits{2U, 4U, 6U};
/// Four bits that are above 1 for a wrong configuration.
constexpr unsigned fabric_configuration_bits = 8;

struct FirstFabricInfo {
  std::array<unsigned char, 16> cluster{};
  Result status = success;
  unsigned clique = 0;
  unsigned char state = fabric_absent;
};

struct FabricInfo {
  unsigned version = versioned<FabricInfo>(3);
  FirstFabricInfo first;
  unsigned health_mask = 0;
  unsigned char health = 0;
};

/// The same without `health`.
struct SecondFabricInfo {
  unsigned version = versioned<SecondFabricInfo>(2);
  FirstFabricInfo first;
  unsigned health_mask = 0;
};

/// A function's name, with the types of its parameters.
template <class... Parameters>
struct Function {
  const char* name;
};

// A list, so that the test cannot miss one.
// NOLINTBEGIN(readability-identifier-naming,cppcoreguidelines-macro-usage)
#define GPUMUSTER_NVML_FUNCTIONS(X)                                                \
  X(nvmlInit_v2)                                                                   \
  X(nvmlShutdown)                                                                  \
  X(nvmlSystemGetDriverVersion, char*, unsigned)                                   \
  X(nvmlDeviceGetCount_v2, unsigned*)                                              \
  X(nvmlDeviceGetHandleByIndex_v2, unsigned, Handle*)                              \
  X(nvmlDeviceGetHandleByUUID, const char*, Handle*)                               \
  X(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, Handle, Handle*)                 \
  X(nvmlDeviceGetMaxMigDeviceCount, Handle, unsigned*)                             \
  X(nvmlDeviceGetMigDeviceHandleByIndex, Handle, unsigned, Handle*)                \
  X(nvmlDeviceGetUUID, Handle, char*, unsigned)                                    \
  X(nvmlDeviceGetSerial, Handle, char*, unsigned)                                  \
  X(nvmlDeviceGetVbiosVersion, Handle, char*, unsigned)                            \
  X(nvmlDeviceGetModuleId, Handle, unsigned*)                                      \
  X(nvmlDeviceGetIndex, Handle, unsigned*)                                         \
  X(nvmlDeviceGetPersistenceMode, Handle, unsigned*)                               \
  X(nvmlDeviceGetEnforcedPowerLimit, Handle, unsigned*)                            \
  X(nvmlDeviceGetPowerManagementDefaultLimit, Handle, unsigned*)                   \
  X(nvmlDeviceGetRetiredPagesPendingStatus, Handle, unsigned*)                     \
  X(nvmlDeviceGetC2cModeInfoV, Handle, unsigned*)                                  \
  X(nvmlDeviceGetMaxPcieLinkGeneration, Handle, unsigned*)                         \
  X(nvmlDeviceGetMaxPcieLinkWidth, Handle, unsigned*)                              \
  X(nvmlDeviceGetCurrPcieLinkGeneration, Handle, unsigned*)                        \
  X(nvmlDeviceGetCurrPcieLinkWidth, Handle, unsigned*)                             \
  X(nvmlDeviceGetPcieReplayCounter, Handle, unsigned*)                             \
  X(nvmlDeviceGetClockInfo, Handle, int, unsigned*)                                \
  X(nvmlDeviceGetTemperature, Handle, int, unsigned*)                              \
  X(nvmlDeviceGetTemperatureThreshold, Handle, int, unsigned*)                     \
  X(nvmlDeviceGetPowerUsage, Handle, unsigned*)                                    \
  X(nvmlDeviceGetCurrentClocksEventReasons, Handle, Count*)                        \
  X(nvmlDeviceGetCurrentClocksThrottleReasons, Handle, Count*)                     \
  X(nvmlDeviceGetTotalEccErrors, Handle, int, int, Count*)                         \
  X(nvmlDeviceGetRemappedRows, Handle, unsigned*, unsigned*, unsigned*, unsigned*) \
  X(nvmlDeviceGetSramEccErrorStatus, Handle, SramStatus*)                          \
  X(nvmlDeviceGetComputeRunningProcesses_v3, Handle, unsigned*, ProcessInfo*)      \
  X(nvmlDeviceGetFieldValues, Handle, int, FieldValue*)                            \
  X(nvmlDeviceGetP2PStatus, Handle, Handle, int, unsigned*)                        \
  X(nvmlDeviceGetTopologyCommonAncestor, Handle, Handle, unsigned*)                \
  X(nvmlDeviceGetNvLinkState, Handle, unsigned, unsigned*)                         \
  X(nvmlDeviceGetNvLinkRemoteDeviceType, Handle, unsigned, unsigned*)              \
  X(nvmlDeviceGetNvLinkRemotePciInfo_v2, Handle, unsigned, PciInfo*)               \
  X(nvmlDeviceGetNvLinkErrorCounter, Handle, unsigned, int, Count*)                \
  X(nvmlDeviceGetGpuFabricInfo, Handle, FirstFabricInfo*)                          \
  X(nvmlDeviceGetGpuFabricInfoV, Handle, FabricInfo*)                              \
  X(nvmlEventSetCreate, EventSet*)                                                 \
  X(nvmlDeviceRegisterEvents, Handle, Count, EventSet)                             \
  X(nvmlEventSetWait_v2, EventSet, Event*, unsigned)                               \
  X(nvmlEventSetFree, EventSet)

#define GPUMUSTER_DECLARE(name, ...) constexpr Function<__VA_ARGS__> name{#name};
GPUMUSTER_NVML_FUNCTIONS(GPUMUSTER_DECLARE)
#undef GPUMUSTER_DECLARE
// NOLINTEND(readability-identifier-naming,cppcoreguidelines-macro-usage)

}  // namespace gpumuster::nvml
