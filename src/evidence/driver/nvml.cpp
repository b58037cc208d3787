// A GPU's settings, sensors and error counts, from NVML.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "src/evidence/driver/nvml_library.hpp"
#include "src/evidence/source.hpp"
#include "src/rules/architectures.hpp"
#include "src/rules/rules.hpp"

namespace gpumuster {
namespace {

using Readings = std::span<const EvidenceRow>;
using Column = double EvidenceRow::*;

double highest(Readings readings, Column column) {
  double most = missing;
  for (const EvidenceRow& reading : readings) {
    most = std::fmax(most, reading.*column);
  }
  return most;
}

/// Collects the observations of one GPU.
class Observer {
 public:
  Observer(const RankRow& rank, Readings readings) : gpu_(gpu_of(rank)), readings_(readings) {}

  void add(ObservationRow row) {
    row.source = "nvml";
    observations.push_back({gpu_, std::move(row)});
  }

  template <class Shows>
  void add_if_shown(ObservationRow row, Shows shows) {
    row.readings = static_cast<int>(std::ranges::count_if(readings_, shows));
    if (row.readings > 0) {
      row.time = std::ranges::find_if(readings_, shows)->time;
      add(std::move(row));
    }
  }

  void above_zero(const char* cause, Column column) {
    add_if_shown({.cause = cause, .value = highest(readings_, column)},
                 [&](const EvidenceRow& reading) { return reading.*column > 0; });
  }

  /// The best reading counts, since an idle link steps down.
  void always_below(const char* cause, Column column, double reference) {
    const double best = highest(readings_, column);
    add_if_shown(
        {.cause = cause, .value = best, .reference = reference},
        [&](const EvidenceRow& reading) { return best < reference && reading.*column >= 0; });
  }

  void clock_reason(const char* cause, unsigned long long bit, unsigned long long unless = 0) {
    add_if_shown({.cause = cause, .value = highest(readings_, &EvidenceRow::temperature_c)},
                 [&](const EvidenceRow& reading) {
                   const auto reasons =
                       static_cast<unsigned long long>(std::fmax(reading.throttle_reasons, 0));
                   return (reasons & (bit | unless)) == bit;
                 });
  }

  std::vector<Observation> observations;

 private:
  ComponentRow gpu_;
  Readings readings_;
};

class NvmlSource final : public EvidenceSource {
 public:
  NvmlSource(const std::string& library, const std::string& uuid) : nvml_(library, uuid) {}

  void describe(RankRow& rank) const override {
    if (const double mode = nvml_.number(nvml::nvmlDeviceGetPersistenceMode); !std::isnan(mode)) {
      rank.persistence_mode = mode != 0 ? "on" : "off";
    }
    rank.gpu_index = nvml_.number(nvml::nvmlDeviceGetIndex);
    // Its socket on a board. Cards answer too, and all with 1.
    const bool has_nvlink = !std::isnan(nvml_.number(nvml::nvmlDeviceGetNvLinkState, 0));
    if (const double module = nvml_.number(nvml::nvmlDeviceGetModuleId);
        module > 1 || (module > 0 && has_nvlink && !is_card(rank.gpu_model))) {
      rank.slot = fmt::format("module {:.0f}", module);
    }
    rank.serial = nvml_.text(nvml::nvmlDeviceGetSerial, nvml_.card());
    rank.vbios = nvml_.text(nvml::nvmlDeviceGetVbiosVersion, nvml_.card());
    rank.driver = nvml_.text(nvml::nvmlSystemGetDriverVersion);
    rank.power_limit_w = nvml_.number(nvml::nvmlDeviceGetEnforcedPowerLimit) / 1000;
    rank.default_power_limit_w =
        nvml_.number(nvml::nvmlDeviceGetPowerManagementDefaultLimit) / 1000;
    // On a Grace superchip the data goes over NVLink-C2C, so there is nothing to hold PCIe against.
    if (nvml_.number(nvml::nvmlDeviceGetC2cModeInfoV) == 1) {
      rank.host_link = "c2c";
    } else if (nvml_.available()) {
      rank.host_link = "pcie";
      rank.pcie_max_generation = nvml_.number(nvml::nvmlDeviceGetMaxPcieLinkGeneration);
      rank.pcie_max_width = nvml_.number(nvml::nvmlDeviceGetMaxPcieLinkWidth);
    }
  }

  [[nodiscard]] std::vector<SourceState> states(const RankRow& rank) const override {
    EvidenceRow present;
    read_remapping(present);
    const ComponentRow gpu = gpu_of(rank);
    return {
        source_state(gpu, "remapping",
                     !std::isnan(present.remap_failed) || !std::isnan(retirement_pending())),
        source_state(gpu, "ecc", !std::isnan(uncorrected_before_)),
        source_state(gpu, "power-limit", !std::isnan(rank.power_limit_w + default_limit_of(rank)))};
  }

  bool read(EvidenceRow& reading, int own_contexts) const override {
    if (!nvml_.available()) {
      return false;
    }
    reading.sm_clock_mhz = nvml_.number(nvml::nvmlDeviceGetClockInfo, nvml::clock_sm);
    reading.memory_clock_mhz = nvml_.number(nvml::nvmlDeviceGetClockInfo, nvml::clock_memory);
    reading.temperature_c = nvml_.number(nvml::nvmlDeviceGetTemperature, nvml::sensor_gpu);
    reading.power_w = nvml_.number(nvml::nvmlDeviceGetPowerUsage) / 1000;
    reading.instant_power_w = nvml_.field(nvml::field::instant_power) / 1000;
    // Memory without a sensor reads 0.
    if (const double degrees = nvml_.field(nvml::field::memory_temperature); degrees > 0) {
      reading.memory_temperature_c = degrees;
    }
    reading.throttle_reasons = clock_reasons();
    reading.pcie_generation = nvml_.number(nvml::nvmlDeviceGetCurrPcieLinkGeneration);
    reading.pcie_width = nvml_.number(nvml::nvmlDeviceGetCurrPcieLinkWidth);
    reading.new_corrected_ecc = ecc_errors(nvml::errors_corrected) - corrected_before_;
    reading.new_uncorrected_ecc = ecc_errors(nvml::errors_uncorrected) - uncorrected_before_;
    read_remapping(reading);
    // A list that lacks even this rank's own context hides the others' too.
    if (const double others = nvml_.process_count() - own_contexts; others >= 0) {
      reading.other_processes = others;
    }
    return true;
  }

  [[nodiscard]] std::vector<Observation> observe(const RankRow& rank,
                                                 Readings readings) const override {
    Observer observer(rank, readings);
    observer.always_below("narrow-link", &EvidenceRow::pcie_width, rank.pcie_max_width);
    observer.always_below("link-generation", &EvidenceRow::pcie_generation,
                          rank.pcie_max_generation);
    observer.clock_reason("power-brake", nvml::power_brake);
    observer.clock_reason("thermal", nvml::hardware_thermal);
    observer.clock_reason("thermal-cap", nvml::software_thermal);
    observer.clock_reason("hardware-slowdown", nvml::hardware_slowdown,
                          nvml::power_brake | nvml::hardware_thermal);
    observer.clock_reason("clock-limit", nvml::clock_setting);
    observer.add_if_shown({.cause = "hot-memory",
                           .value = highest(readings, &EvidenceRow::memory_temperature_c),
                           .reference = memory_limit_c_},
                          [&](const EvidenceRow& reading) {
                            return reading.memory_temperature_c >= memory_limit_c_;
                          });
    observer.above_zero("corrected-ecc", &EvidenceRow::new_corrected_ecc);
    observer.above_zero("other-process", &EvidenceRow::other_processes);

    // These are read afresh, since a GPU that they keep from working gives no readings under load.
    EvidenceRow present;
    read_remapping(present);
    const double uncorrected = ecc_errors(nvml::errors_uncorrected);
    for (const auto& [cause, value] :
         {std::pair{"remap-pending", std::fmax(present.remap_pending,
                                               highest(readings, &EvidenceRow::remap_pending))},
          {"remap-failed",
           std::fmax(present.remap_failed, highest(readings, &EvidenceRow::remap_failed))},
          {"uncorrected-ecc",
           std::fmax(uncorrected, highest(readings, &EvidenceRow::new_uncorrected_ecc))},
          {"retirement-pending", retirement_pending()},
          {"earlier-corrected-ecc", corrected_before_}}) {
      if (value > 0) {
        observer.add({.cause = cause, .value = value});
      }
    }
    if (const double usual = default_limit_of(rank); rank.power_limit_w < usual) {
      observer.add({.cause = "low-power-limit", .value = rank.power_limit_w, .reference = usual});
    }
    return observer.observations;
  }

 private:
  static double default_limit_of(const RankRow& rank) {
    return default_power_limit(rank.gpu_model, rank.default_power_limit_w);
  }

  [[nodiscard]] double clock_reasons() const {
    const double reasons = nvml_.number(nvml::nvmlDeviceGetCurrentClocksEventReasons);
    // Its name before driver 535.
    return std::isnan(reasons) ? nvml_.number(nvml::nvmlDeviceGetCurrentClocksThrottleReasons)
                               : reasons;
  }

  /// Before Ampere, bad memory is retired by pages.
  [[nodiscard]] double retirement_pending() const {
    return nvml_.number(nvml::nvmlDeviceGetRetiredPagesPendingStatus);
  }

  void read_remapping(EvidenceRow& reading) const {
    unsigned corrected = 0;
    unsigned uncorrected = 0;
    unsigned pending = 0;
    unsigned failed = 0;
    if (nvml_.available() && nvml_.call(nvml::nvmlDeviceGetRemappedRows, nvml_.card(), &corrected,
                                        &uncorrected, &pending, &failed) == nvml::success) {
      reading.remapped_rows = corrected + uncorrected;
      reading.remap_pending = pending;
      reading.remap_failed = failed;
    }
  }

  /// Since the driver was loaded.
  [[nodiscard]] double ecc_errors(int kind) const {
    return nvml_.number(nvml::nvmlDeviceGetTotalEccErrors, kind, nvml::counter_volatile);
  }

  [[nodiscard]] double memory_limit() const {
    // What HBM is rated for. Newer drivers state only a margin for the whole GPU.
    constexpr double usual_limit_c = 95;
    const double stated =
        nvml_.number(nvml::nvmlDeviceGetTemperatureThreshold, nvml::threshold_of_memory);
    return stated > 0 ? stated : usual_limit_c;
  }

  NvmlLibrary nvml_;
  double memory_limit_c_ = memory_limit();
  double corrected_before_ = ecc_errors(nvml::errors_corrected);
  double uncorrected_before_ = ecc_errors(nvml::errors_uncorrected);
};

}  // namespace

std::unique_ptr<EvidenceSource> nvml_source(const EvidencePaths& paths,
                                            const std::string& gpu_uuid) {
  return std::make_unique<NvmlSource>(paths.nvml_library, gpu_uuid);
}

}  // namespace gpumuster
