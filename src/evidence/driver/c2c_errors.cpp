// How often the link between a Grace processor and its GPU had an error during the run.
#include "src/evidence/driver/nvml_library.hpp"
#include "src/evidence/growth.hpp"
#include "src/evidence/source.hpp"

namespace gpumuster {
namespace {

class C2cErrors final : public EvidenceSource {
 public:
  C2cErrors(const std::string& library, const std::string& uuid) : nvml_(library, uuid) {}

  void update(double time, bool is_thorough) override {
    if (is_thorough && errors_.is_known()) {
      errors_.update(count(), time);
    }
  }

  [[nodiscard]] std::vector<SourceState> states(const RankRow& rank) const override {
    if (rank.host_link != "c2c") {
      return {};
    }
    return {errors_.state(gpu_of(rank), "c2c-errors")};
  }

  [[nodiscard]] std::vector<Observation> observe(
      const RankRow& rank, std::span<const EvidenceRow> /*readings*/) const override {
    if (!errors_.has_grown()) {
      return {};
    }
    return {{gpu_of(rank), errors_.in({.cause = "c2c-errors", .source = "nvml"})}};
  }

 private:
  /// Of all its links.
  [[nodiscard]] double count() const {
    double sum = missing;
    const auto links = static_cast<unsigned>(std::fmax(nvml_.field(nvml::field::c2c_links), 0));
    for (unsigned link = 0; link < links; ++link) {
      for (const unsigned field : nvml::field::c2c_errors) {
        if (const double errors = nvml_.field(field, link); errors >= 0) {
          sum = std::fmax(sum, 0) + errors;
        }
      }
    }
    return sum;
  }

  NvmlLibrary nvml_;
  Growth errors_{count()};
};

}  // namespace

std::unique_ptr<EvidenceSource> c2c_errors_source(const EvidencePaths& paths,
                                                  const std::string& gpu_uuid) {
  return std::make_unique<C2cErrors>(paths.nvml_library, gpu_uuid);
}

}  // namespace gpumuster
