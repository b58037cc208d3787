#include "src/device/sensors.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace gpumuster {

void Sensors::Unloader::operator()(void* library) const { dlclose(library); }

template <class... Arguments>
nvml::Result Sensors::call(const char* name, Arguments... arguments) const {
  constexpr nvml::Result function_not_found = 13;
  const auto function = reinterpret_cast<nvml::Result (*)(Arguments...)>(
      library_ ? dlsym(library_.get(), name) : nullptr);
  return function != nullptr ? function(arguments...) : function_not_found;
}

template <class Value, class... Selectors>
double Sensors::number(const char* name, Selectors... selectors) const {
  Value value = 0;
  return available() && call(name, card_, selectors..., &value) == nvml::success
             ? static_cast<double>(value)
             : missing;
}

template <class... Subject>
std::string Sensors::text(const char* name, Subject... subject) const {
  std::array<char, nvml::text_size + 1> buffer{};
  return available() && call(name, subject..., buffer.data(), nvml::text_size) == nvml::success
             ? buffer.data()
             : "";
}

Sensors::Sensors(const std::string& library, const std::string& uuid)
    : library_(dlopen(library.c_str(), RTLD_NOW)), started_(call("nvmlInit_v2") == nvml::success) {
  if (!started_ || call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &gpu_) != nvml::success) {
    gpu_ = nullptr;
    return;
  }
  if (!uuid.starts_with("MIG-") ||
      call("nvmlDeviceGetDeviceHandleFromMigDeviceHandle", gpu_, &card_) != nvml::success) {
    card_ = gpu_;
  }
  corrected_before_ = ecc_errors(nvml::errors_corrected);
  uncorrected_before_ = uncorrected_ecc_errors();
}

Sensors::~Sensors() {
  if (started_) {
    call("nvmlShutdown");
  }
}

void Sensors::describe(RankRow& rank) const {
  if (const double mode = number("nvmlDeviceGetPersistenceMode"); !std::isnan(mode)) {
    rank.persistence_mode = mode != 0 ? "on" : "off";
  }
  rank.serial = text("nvmlDeviceGetSerial", card_);
  rank.vbios = text("nvmlDeviceGetVbiosVersion", card_);
  rank.driver = text("nvmlSystemGetDriverVersion");
  rank.power_limit_w = number("nvmlDeviceGetEnforcedPowerLimit") / 1000;
  // On a Grace superchip the data goes over NVLink-C2C, so there is nothing to hold PCIe against.
  if (number("nvmlDeviceGetC2cModeInfoV") != 1) {
    rank.pcie_max_generation = number("nvmlDeviceGetMaxPcieLinkGeneration");
    rank.pcie_max_width = number("nvmlDeviceGetMaxPcieLinkWidth");
  }
}

EvidenceRow Sensors::read(int own_contexts) const {
  EvidenceRow row{
      .sm_clock_mhz = number("nvmlDeviceGetClockInfo", nvml::clock_sm),
      .memory_clock_mhz = number("nvmlDeviceGetClockInfo", nvml::clock_memory),
      .temperature_c = number("nvmlDeviceGetTemperature", nvml::sensor_gpu),
      .power_w = number("nvmlDeviceGetPowerUsage") / 1000,
      .throttle_reasons = number<unsigned long long>("nvmlDeviceGetCurrentClocksEventReasons"),
      .pcie_generation = number("nvmlDeviceGetCurrPcieLinkGeneration"),
      .pcie_width = number("nvmlDeviceGetCurrPcieLinkWidth"),
      .new_corrected_ecc = ecc_errors(nvml::errors_corrected) - corrected_before_,
      .new_uncorrected_ecc = uncorrected_ecc_errors() - uncorrected_before_};
  if (std::isnan(row.throttle_reasons)) {
    // Its name before driver 535.
    row.throttle_reasons = number<unsigned long long>("nvmlDeviceGetCurrentClocksThrottleReasons");
  }
  unsigned corrected = 0;
  unsigned uncorrected = 0;
  unsigned pending = 0;
  unsigned failed = 0;
  if (available() && call("nvmlDeviceGetRemappedRows", card_, &corrected, &uncorrected, &pending,
                          &failed) == nvml::success) {
    row.remapped_rows = corrected + uncorrected;
    row.remap_pending = pending;
    row.remap_failed = failed;
  }
  // A list that lacks even this rank's own context hides the others' too.
  if (const double others = process_count() - own_contexts; others >= 0) {
    row.other_processes = others;
  }
  return row;
}

double Sensors::process_count() const {
  if (!available()) {
    return missing;
  }
  std::array<nvml::ProcessInfo, 128> processes{};
  unsigned count = processes.size();
  const nvml::Result result =
      call("nvmlDeviceGetComputeRunningProcesses_v3", gpu_, &count, processes.data());
  return result == nvml::success || result == nvml::insufficient_size ? count : missing;
}

double Sensors::uncorrected_ecc_errors() const { return ecc_errors(nvml::errors_uncorrected); }

double Sensors::ecc_errors(int kind) const {
  return number<unsigned long long>("nvmlDeviceGetTotalEccErrors", kind, nvml::counter_volatile);
}

}  // namespace gpumuster
