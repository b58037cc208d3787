// What the slot and the bridges above a GPU can carry, from sysfs.
#include <algorithm>
#include <cmath>

#include "src/evidence/source.hpp"
#include "src/evidence/sysfs.hpp"

namespace gpumuster {
namespace {

namespace fs = std::filesystem;

/// As "16" or "32.0 GT/s PCIe". A device that has no link says "0" or "Unknown".
double leading_number(const fs::path& file) {
  const double number = number_in(file);
  return number > 0 ? number : missing;
}

/// Generations 1 to 6 run at 2.5, 5, 8, 16, 32 and 64 GT/s.
double generation_of(double gigatransfers) { return std::round(std::log2(gigatransfers)); }

double bytes_per_second(double gigatransfers, double lanes) {
  const double payload = gigatransfers < 8 ? 8.0 / 10 : 128.0 / 130;
  return gigatransfers * 1e9 / 8 * payload * lanes;
}

/// `kind` is "max" or "current".
double link_rate(const fs::path& device, const std::string& kind) {
  return bytes_per_second(leading_number(device / (kind + "_link_speed")),
                          leading_number(device / (kind + "_link_width")));
}

class PciePath final : public EvidenceSource {
 public:
  explicit PciePath(fs::path devices) : devices_(std::move(devices)) {}

  void describe(RankRow& rank) const override {
    std::error_code unknown;
    const fs::path gpu = fs::canonical(devices_ / rank.pci_address, unknown);
    if (rank.pci_address.empty() || unknown) {
      return;
    }
    const std::vector<fs::path> gpus = all_gpus();
    enter_index(gpus, rank);
    const fs::path slots = devices_.parent_path() / "slots";
    for (const std::string& name : names_in(slots)) {
      if (first_line(slots / name / "address") + ".0" == rank.pci_address) {
        rank.slot = "PCIe slot " + name + (rank.slot.empty() ? "" : ", " + rank.slot);
      }
    }
    const fs::path slot = gpu.parent_path();
    rank.slot_max_width = leading_number(slot / "max_link_width");
    rank.slot_max_generation = generation_of(leading_number(slot / "max_link_speed"));
    for (fs::path bridge = slot; bridge.has_relative_path(); bridge = bridge.parent_path()) {
      // A hypervisor states maxima that the link behind it may not have. The GPU's own link steps
      // down when it is idle.
      const bool as_trained = rank.host_kind == "virtual" && bridge != slot;
      const double rate =
          std::fmin(link_rate(bridge, "max"), as_trained ? link_rate(bridge, "current") : missing);
      const auto under = std::ranges::count_if(gpus, [&](const fs::path& other) {
        return std::ranges::mismatch(bridge, other).in1 == bridge.end();
      });
      rank.host_path_bandwidth = std::fmin(rank.host_path_bandwidth, rate);
      rank.shared_path_bandwidth =
          std::fmin(rank.shared_path_bandwidth, rate / std::fmax(1, static_cast<double>(under)));
    }
  }

  [[nodiscard]] std::vector<SourceState> states(const RankRow& rank) const override {
    if (std::isnan(rank.host_path_bandwidth)) {
      return {};
    }
    return {source_state(gpu_of(rank), "pcie-bridges", true)};
  }

  [[nodiscard]] std::vector<Observation> observe(
      const RankRow& rank, std::span<const EvidenceRow> /*readings*/) const override {
    std::error_code unknown;
    const fs::path slot = fs::canonical(devices_ / rank.pci_address, unknown).parent_path();
    if (std::isnan(rank.host_path_bandwidth) || unknown) {
      return {};
    }
    // Each switch's link to the port above it. That of a switch on the card may step down too.
    const double needed =
        std::fmin(rank.host_path_bandwidth, link_rate(devices_ / rank.pci_address, "max"));
    for (fs::path up = slot.parent_path(); up.has_relative_path() && rank.host_kind != "virtual";
         up = up.parent_path().parent_path()) {
      if (const double trained = link_rate(up, "current");
          trained < needed && first_line(up / "vendor") != nvidia_vendor) {
        return {{gpu_of(rank),
                 {.cause = "narrow-bridge",
                  .value = trained / 1e9,
                  .reference = needed / 1e9,
                  .source = "sysfs",
                  .detail = up.filename()}}};
      }
    }
    return {};
  }

 private:
  /// Their places in the PCI tree.
  [[nodiscard]] std::vector<fs::path> all_gpus() const {
    std::vector<fs::path> gpus;
    for (const std::string& address : names_in(devices_)) {
      if (std::error_code gone; driver_of(devices_ / address) == "nvidia") {
        gpus.push_back(fs::canonical(devices_ / address, gone));
      }
    }
    return gpus;
  }

  /// In a job, NVML counts only the GPUs that the job was given.
  void enter_index(const std::vector<fs::path>& gpus, RankRow& rank) const {
    if (std::error_code unbound; fs::exists(devices_ / rank.pci_address / "driver", unbound)) {
      rank.gpu_index = static_cast<double>(std::ranges::count_if(
          gpus, [&](const fs::path& gpu) { return gpu.filename().string() < rank.pci_address; }));
      rank.gpus_in_node = static_cast<double>(gpus.size());
    }
  }

  fs::path devices_;
};

}  // namespace

std::unique_ptr<EvidenceSource> pcie_path_source(const EvidencePaths& paths,
                                                 const std::string& /*gpu_uuid*/) {
  return std::make_unique<PciePath>(paths.pci_devices);
}

}  // namespace gpumuster
