// How fast a GPU's NVLinks are, and what they lead to.
#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <tuple>

#include "src/evidence/driver/nvml_library.hpp"
#include "src/evidence/source.hpp"

namespace gpumuster {
namespace {

class NvlinkWiring final : public EvidenceSource {
 public:
  NvlinkWiring(const std::string& library, const std::string& uuid) : nvml_(library, uuid) {}

  void describe(RankRow& rank) const override {
    if (const double c2c =
            nvml_.field(nvml::field::c2c_links) * nvml_.field(nvml::field::c2c_mb_per_s);
        c2c > 0 && rank.host_link == "c2c") {
      rank.c2c_rate = 1e6 * c2c;
    }
    std::map<std::tuple<unsigned, unsigned, unsigned>, int> links_to;
    for (unsigned link = 0; link < nvml::most_nvlinks; ++link) {
      if (nvml_.number(nvml::nvmlDeviceGetNvLinkState, link) != 1) {
        continue;
      }
      if (std::isnan(rank.nvlink_rate)) {
        rank.nvlink_rate = rate_of(link);
      }
      const double peer = nvml_.number(nvml::nvmlDeviceGetNvLinkRemoteDeviceType, link);
      if (peer == nvml::nvlink_to_switch) {
        rank.nvlink_peer = "switch";
        return;
      }
      // A virtual machine may be told no address.
      if (nvml::PciInfo end{}; peer == nvml::nvlink_to_gpu &&
                               nvml_.call(nvml::nvmlDeviceGetNvLinkRemotePciInfo_v2, nvml_.card(),
                                          link, &end) == nvml::success &&
                               end.bus < no_bus) {
        ++links_to[{end.domain, end.bus, end.device}];
      }
    }
    if (!links_to.empty()) {
      rank.nvlink_peer = "gpu";
      rank.nvlinks_per_peer = std::ranges::min(std::views::values(links_to));
    }
  }

 private:
  static constexpr unsigned no_bus = 0xff;

  [[nodiscard]] double rate_of(unsigned link) const {
    const double megabytes = std::fmax(nvml_.field(nvml::field::nvlink_mb_per_s, link),
                                       nvml_.field(nvml::field::old_nvlink_mb_per_s));
    return megabytes > 0 ? 1e6 * megabytes : missing;
  }

  NvmlLibrary nvml_;
};

}  // namespace

std::unique_ptr<EvidenceSource> nvlink_wiring_source(const EvidencePaths& paths,
                                                     const std::string& gpu_uuid) {
  return std::make_unique<NvlinkWiring>(paths.nvml_library, gpu_uuid);
}

}  // namespace gpumuster
