// What the slot and the bridges above a GPU can carry, from sysfs.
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

class PciePath final : public EvidenceSource {
 public:
  explicit PciePath(fs::path devices) : devices_(std::move(devices)) {}

  void describe(RankRow& rank) const override {
    std::error_code unknown;
    const fs::path gpu = fs::canonical(devices_ / rank.pci_address, unknown);
    if (rank.pci_address.empty() || unknown) {
      return;
    }
    enter_index(rank);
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
      rank.host_path_bandwidth = std::fmin(
          rank.host_path_bandwidth, bytes_per_second(leading_number(bridge / "max_link_speed"),
                                                     leading_number(bridge / "max_link_width")));
    }
  }

 private:
  /// In a job, NVML counts only the GPUs that the job was given.
  void enter_index(RankRow& rank) const {
    int index = 0;
    for (const std::string& address : names_in(devices_)) {
      std::error_code unbound;
      const bool is_gpu =
          fs::read_symlink(devices_ / address / "driver", unbound).filename() == "nvidia";
      index += is_gpu && address < rank.pci_address ? 1 : 0;
    }
    if (std::error_code unbound; fs::exists(devices_ / rank.pci_address / "driver", unbound)) {
      rank.gpu_index = index;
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
