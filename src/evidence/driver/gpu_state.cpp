// What the driver says of a GPU as a whole: its recovery action, its SRAM, and the NVLink fabric.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "src/evidence/driver/nvml_library.hpp"
#include "src/evidence/driver/xid_log.hpp"
#include "src/evidence/source.hpp"

namespace gpumuster {
namespace {

class GpuState final : public EvidenceSource {
 public:
  GpuState(const std::string& library, const std::string& uuid) : nvml_(library, uuid) {
    read_state();
  }

  void describe(RankRow& rank) const override {
    if (!std::isnan(recovery_action_)) {
      rank.recovery_action = recovery_action_name(static_cast<unsigned>(recovery_action_));
    }
    // A board by itself has no cluster.
    if (const auto& cluster = fabric_.first.cluster; std::ranges::max(cluster) != 0) {
      rank.nvlink_domain = fmt::format("{:02x}/{}", fmt::join(cluster, ""), fabric_.first.clique);
    }
  }

  [[nodiscard]] std::vector<SourceState> states(const RankRow& rank) const override {
    const ComponentRow gpu = gpu_of(rank);
    return {
        source_state(gpu, "recovery-action", !std::isnan(recovery_action_)),
        source_state(gpu, "sram-threshold", !std::isnan(sram_over_threshold_)),
        source_state(gpu, "memory-temperature", nvml_.field(nvml::field::memory_temperature) > 0),
        source_state(gpu, "nvlink-fabric", fabric_.first.state != nvml::fabric_absent)};
  }

  void update(double /*time*/, bool is_thorough) override {
    if (is_thorough) {
      read_state();
    }
  }

  [[nodiscard]] std::vector<Observation> observe(
      const RankRow& rank, std::span<const EvidenceRow> /*readings*/) const override {
    std::vector<Observation> seen;
    const auto add = [&](const std::string& cause, double value) {
      seen.push_back({gpu_of(rank), {.cause = cause, .value = value, .source = "nvml"}});
    };
    if (recovery_action_ > 0) {
      add(cause_of_recovery_action(static_cast<unsigned>(recovery_action_)), recovery_action_);
    }
    if (sram_over_threshold_ > 0) {
      add("sram-threshold", 1);
    }
    const auto is_set = [&](unsigned bits) { return ((fabric_.health_mask >> bits) & 3U) == 1; };
    const nvml::FirstFabricInfo& probe = fabric_.first;
    if (probe.state == nvml::fabric_completed) {
      if (probe.status != nvml::success || fabric_.health == nvml::fabric_unhealthy ||
          std::ranges::any_of(nvml::fabric_route_bits, is_set) ||
          ((fabric_.health_mask >> nvml::fabric_configuration_bits) & 0xfU) > 1) {
        add("fabric-unhealthy", probe.status);
      } else if (fabric_.health == nvml::fabric_limited || is_set(nvml::fabric_degraded_bits)) {
        add("fabric-limited", missing);
      }
    } else if (probe.state != nvml::fabric_absent && has_active_nvlink_) {
      // A GPU without a link, as a lone GH200, waits for a fabric manager that it does not need.
      add("fabric-not-ready", probe.state);
    }
    return seen;
  }

 private:
  /// What can no longer be read, as of a GPU that has gone, keeps its last value.
  void read_state() {
    if (!nvml_.available()) {
      return;
    }
    if (const double action = nvml_.field(nvml::field::recovery_action); action >= 0) {
      recovery_action_ = action;
    }
    if (nvml::SramStatus sram;
        nvml_.call(nvml::nvmlDeviceGetSramEccErrorStatus, nvml_.card(), &sram) == nvml::success) {
      sram_over_threshold_ = sram.is_over_threshold;
    }
    if (const nvml::FabricInfo fabric = nvml_.fabric(); fabric.first.state != nvml::fabric_absent) {
      fabric_ = fabric;
    }
    for (unsigned link = 0; link < nvml::most_nvlinks && !has_active_nvlink_; ++link) {
      has_active_nvlink_ = nvml_.number(nvml::nvmlDeviceGetNvLinkState, link) == 1;
    }
  }

  NvmlLibrary nvml_;
  double recovery_action_ = missing;
  double sram_over_threshold_ = missing;
  nvml::FabricInfo fabric_;
  bool has_active_nvlink_ = false;
};

}  // namespace

std::unique_ptr<EvidenceSource> gpu_state_source(const EvidencePaths& paths,
                                                 const std::string& gpu_uuid) {
  return std::make_unique<GpuState>(paths.nvml_library, gpu_uuid);
}

}  // namespace gpumuster
