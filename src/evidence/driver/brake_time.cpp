// How long a GPU's power brake was on during the run. It can bite too briefly for any reading.
#include <cstring>

#include "src/evidence/driver/nvml_library.hpp"
#include "src/evidence/growth.hpp"
#include "src/evidence/source.hpp"

namespace gpumuster {
namespace {

class BrakeTime final : public EvidenceSource {
 public:
  BrakeTime(const std::string& library, const std::string& uuid) : nvml_(library, uuid) {}

  [[nodiscard]] std::vector<SourceState> states(const RankRow& rank) const override {
    return {braked_.state(gpu_of(rank), "power-brakes")};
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
    return has_field_ ? nvml_.field(nvml::field::power_brake_nanoseconds) / 1e6 : missing;
  }

  NvmlLibrary nvml_;
  bool has_field_ = strverscmp(nvml_.text(nvml::nvmlSystemGetDriverVersion).c_str(),
                               nvml::first_driver_with_brake_field) >= 0;
  Growth braked_{milliseconds()};
};

}  // namespace

std::unique_ptr<EvidenceSource> brake_time_source(const EvidencePaths& paths,
                                                  const std::string& gpu_uuid) {
  return std::make_unique<BrakeTime>(paths.nvml_library, gpu_uuid);
}

}  // namespace gpumuster
