// The GPUs that are on the PCI bus, but that no driver has taken. CUDA does not show them at all.
#include <set>

#include "src/evidence/source.hpp"
#include "src/evidence/sysfs.hpp"

namespace gpumuster {
namespace {

class PciBus final : public EvidenceSource {
 public:
  explicit PciBus(const std::filesystem::path& devices) {
    const std::vector<std::string> addresses = names_in(devices);
    const auto model_at = [&](const std::string& address) {
      return first_line(devices / address / "vendor") + first_line(devices / address / "device") +
             first_line(devices / address / "class");
    };
    for (const std::string& address : addresses) {
      if (driver_of(devices / address) == "nvidia") {
        driven_.insert(model_at(address));
      }
    }
    // Only the same model counts, since a card for the display may be too old for the driver.
    for (const std::string& address : addresses) {
      if (driver_of(devices / address).empty() && model_at(address).starts_with(nvidia_vendor) &&
          driven_.contains(model_at(address))) {
        undriven_.push_back(address);
      }
    }
  }

  [[nodiscard]] std::vector<SourceState> states(const RankRow& rank) const override {
    if (driven_.empty()) {
      return {};
    }
    return {source_state(node_of(rank), "pci-bus", true)};
  }

  [[nodiscard]] std::vector<Observation> observe(
      const RankRow& rank, std::span<const EvidenceRow> /*readings*/) const override {
    std::vector<Observation> seen;
    seen.reserve(undriven_.size());
    for (const std::string& address : undriven_) {
      seen.push_back(
          {{.kind = ComponentKind::gpu, .name = address, .node = rank.node, .pci_address = address},
           {.cause = "no-driver", .source = "sysfs"}});
    }
    return seen;
  }

 private:
  std::set<std::string> driven_;
  std::vector<std::string> undriven_;
};

}  // namespace

std::unique_ptr<EvidenceSource> pci_bus_source(const EvidencePaths& paths,
                                               const std::string& /*gpu_uuid*/) {
  return std::make_unique<PciBus>(paths.pci_devices);
}

}  // namespace gpumuster
