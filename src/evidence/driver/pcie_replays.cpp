// How often a GPU's PCIe link had to send a packet again during the run.
#include <cmath>

#include "src/evidence/driver/nvml_library.hpp"
#include "src/evidence/growth.hpp"
#include "src/evidence/source.hpp"

namespace gpumuster {
namespace {

class PcieReplays final : public EvidenceSource {
 public:
  PcieReplays(const std::string& library, const std::string& uuid) : nvml_(library, uuid) {}

  [[nodiscard]] std::vector<SourceState> states(const RankRow& rank) const override {
    return {replays_.state(gpu_of(rank), "pcie-replays")};
  }

  void update(double time, bool is_thorough) override {
    if (is_thorough) {
      replays_.update(count(), time);
    }
  }

  [[nodiscard]] std::vector<Observation> observe(
      const RankRow& rank, std::span<const EvidenceRow> /*readings*/) const override {
    if (!replays_.has_grown()) {
      return {};
    }
    // A faster link has more bits to get wrong. From generation 3 on, a lane runs at 2^generation
    // GT/s.
    const double gigabits = std::exp2(nvml_.number(nvml::nvmlDeviceGetMaxPcieLinkGeneration)) *
                            nvml_.number(nvml::nvmlDeviceGetMaxPcieLinkWidth);
    return {{gpu_of(rank),
             replays_.in({.cause = "pcie-replays", .reference = gigabits, .source = "nvml"})}};
  }

 private:
  [[nodiscard]] double count() const { return nvml_.number(nvml::nvmlDeviceGetPcieReplayCounter); }

  NvmlLibrary nvml_;
  Growth replays_{count()};
};

}  // namespace

std::unique_ptr<EvidenceSource> pcie_replays_source(const EvidencePaths& paths,
                                                    const std::string& gpu_uuid) {
  return std::make_unique<PcieReplays>(paths.nvml_library, gpu_uuid);
}

}  // namespace gpumuster
