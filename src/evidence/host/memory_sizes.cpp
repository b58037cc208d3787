// Whether one of a host's NUMA nodes has less memory than the others.
#include <algorithm>
#include <cstdlib>

#include "src/evidence/source.hpp"
#include "src/evidence/sysfs.hpp"
#include "src/rules/rules.hpp"

namespace gpumuster {
namespace {

class MemorySizes final : public EvidenceSource {
 public:
  explicit MemorySizes(const std::filesystem::path& root) {
    const std::filesystem::path nodes = root / "sys/devices/system/node";
    for (const std::string& name : names_in(nodes)) {
      const double kibibytes =
          std::strtod(entry_in(nodes / name / "meminfo", "MemTotal").c_str(), nullptr);
      // One without cores is a GPU's memory, or an expander's.
      if (kibibytes > 0 && !first_line(nodes / name / "cpulist").empty()) {
        sizes_.emplace_back(kibibytes / (1 << 20), name.substr(std::string_view("node").size()));
      }
    }
  }

  [[nodiscard]] std::vector<SourceState> states(const RankRow& rank) const override {
    if (sizes_.empty()) {
      return {};
    }
    return {source_state(node_of(rank), "numa-memory", true)};
  }

  [[nodiscard]] std::vector<Observation> observe(
      const RankRow& rank, std::span<const EvidenceRow> /*readings*/) const override {
    // A hypervisor deals memory out as it likes.
    if (sizes_.empty() || rank.host_kind == "virtual") {
      return {};
    }
    const auto [least, most] = std::ranges::minmax(sizes_);
    const auto& rule = rules().host_memory;
    if (most.first - least.first <
        std::max(rule.at("smallest_module_gib"), rule.at("least_share_missing") * most.first)) {
      return {};
    }
    return {{node_of(rank),
             {.part = "NUMA node " + least.second,
              .cause = "uneven-memory",
              .value = least.first,
              .reference = most.first,
              .source = "sysfs"}}};
  }

 private:
  /// GiB, and the node's number.
  std::vector<std::pair<double, std::string>> sizes_;
};

}  // namespace

std::unique_ptr<EvidenceSource> memory_sizes_source(const EvidencePaths& paths,
                                                    const std::string& /*gpu_uuid*/) {
  return std::make_unique<MemorySizes>(paths.root);
}

}  // namespace gpumuster
