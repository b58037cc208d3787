// What keeps an RDMA adapter from reaching GPU memory at full speed: ACS, the IOMMU, the drivers.
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <set>

#include "src/evidence/ports/ports.hpp"
#include "src/evidence/source.hpp"
#include "src/evidence/sysfs.hpp"

namespace gpumuster {
namespace {

/// Whether a bridge sends traffic between its neighbours up to the processor. Nothing where its
/// extended configuration cannot be read, which takes root.
std::optional<bool> has_acs_on(const std::filesystem::path& bridge) {
  constexpr std::size_t first_extended_capability = 0x100;
  constexpr std::uint32_t acs_capability = 0x000d;
  constexpr std::uint32_t validation_and_redirects = 0x000d;
  const std::string config = contents_of(bridge / "config");
  if (config.size() < first_extended_capability) {
    return std::nullopt;
  }
  std::set<std::size_t> visited;
  for (std::size_t place = first_extended_capability; place >= first_extended_capability &&
                                                      place + 8 <= config.size() &&
                                                      visited.insert(place).second;) {
    // The capability's id and the next one's place; then what ACS can do, and what is turned on.
    std::array<std::uint32_t, 2> words{};
    std::memcpy(words.data(), &config[place], sizeof(words));
    if ((words[0] & 0xffffU) == acs_capability) {
      return ((words[1] >> 16U) & validation_and_redirects) != 0;
    }
    place = (words[0] >> 20U) & 0xffcU;
  }
  return false;
}

bool can_register_gpu_memory(const std::filesystem::path& root) {
  std::error_code absent;
  return has_dma_buf_driver(root) || exists(root / "sys/module/nvidia_peermem", absent) ||
         exists(root / "sys/module/nv_peer_mem", absent);
}

class GpuDirect final : public EvidenceSource {
 public:
  explicit GpuDirect(const std::filesystem::path& root) {
    bool needs_peer_memory = false;
    for (const Port& port : read_ports(root, {}, "")) {
      if (port.is_active && !port.manages_nvswitches) {
        // The drivers of EFA and Slingshot ask NVIDIA's for its pages themselves.
        needs_peer_memory = needs_peer_memory || !port.needs_libfabric();
        read_path(port);
      }
    }
    lacks_peer_memory_ = needs_peer_memory && !can_register_gpu_memory(root);
  }

  [[nodiscard]] std::vector<SourceState> states(const RankRow& rank) const override {
    if (!has_closed_bridge_) {
      return {};
    }
    return {source_state(node_of(rank), "acs", false)};
  }

  [[nodiscard]] std::vector<Observation> observe(
      const RankRow& rank, std::span<const EvidenceRow> /*readings*/) const override {
    std::vector<Observation> seen = of_ports_;
    for (Observation& observation : seen) {
      observation.of.node = rank.node;
    }
    if (lacks_peer_memory_) {
      seen.push_back({node_of(rank), {.cause = "no-peer-memory", .source = "sysfs"}});
    }
    return seen;
  }

 private:
  void read_path(const Port& port) {
    const auto add = [&](const char* cause, const std::string& detail) {
      of_ports_.push_back({{.kind = ComponentKind::port, .name = port.name},
                           {.cause = cause, .source = "sysfs", .detail = detail}});
    };
    const std::filesystem::path adapter = port.pci_path;
    if (!adapter.empty() && first_line(adapter / "iommu_group/type").starts_with("DMA")) {
      add("iommu-on", "");
    }
    // Traffic that reaches the root port, the topmost, goes through the processor anyway.
    std::error_code absent;
    for (auto bridge = adapter.parent_path();
         bridge.has_relative_path() && exists(bridge.parent_path() / "config", absent);
         bridge = bridge.parent_path()) {
      const std::optional<bool> is_on = has_acs_on(bridge);
      has_closed_bridge_ = has_closed_bridge_ || !is_on;
      if (is_on.value_or(false)) {
        add("acs-on", bridge.filename());
        return;
      }
    }
  }

  std::vector<Observation> of_ports_;
  bool has_closed_bridge_ = false;
  bool lacks_peer_memory_ = false;
};

}  // namespace

std::unique_ptr<EvidenceSource> gpudirect_source(const EvidencePaths& paths,
                                                 const std::string& /*gpu_uuid*/) {
  return std::make_unique<GpuDirect>(paths.root);
}

}  // namespace gpumuster
