// How long a GPU's power brake was on during the run. It can bite too briefly for any reading.
#include "src/evidence/driver/nvml_library.hpp"
#include "src/evidence/growth.hpp"
#include "src/evidence/source.hpp"

namespace gpumuster {
namespace {

class BrakeTime final : public EvidenceSource {
 public:
  BrakeTime(const std::string& library, const std::string& uuid) : nvml_(library, uuid) {}

  void describe(RankRow& rank) const override {
    if (!rank.gpu_uuid.empty() && !braked_.is_known()) {
      add_unread(rank.unread, "power brakes between readings");
    }
  }

  void update(double time, bool is_thorough) override {
    if (is_thorough) {
      braked_.update(milliseconds(), time);
    }
  }

  [[nodiscard]] std::vector<Observation> observe(
      const RankRow& rank, std::span<const EvidenceRow> /*readings*/) const override {
    if (!braked_.has_grown()) {
      return {};
    }
    return {{gpu_of(rank), braked_.in({.cause = "brief-power-brakes", .source = "nvml"})}};
  }

 private:
  [[nodiscard]] double milliseconds() const {
    return nvml_.field(nvml::field::power_brake_nanoseconds) / 1e6;
  }

  NvmlLibrary nvml_;
  Growth braked_{milliseconds()};
};

}  // namespace

std::unique_ptr<EvidenceSource> brake_time_source(const EvidencePaths& paths,
                                                  const std::string& gpu_uuid) {
  return std::make_unique<BrakeTime>(paths.nvml_library, gpu_uuid);
}

}  // namespace gpumuster
