// What kind of machine the GPU is in, from /proc.
#include <cmath>
#include <cstdlib>
#include <fstream>

#include "src/evidence/source.hpp"
#include "src/evidence/sysfs.hpp"

namespace gpumuster {
namespace {

namespace fs = std::filesystem;

class HostSource final : public EvidenceSource {
 public:
  explicit HostSource(fs::path root) : root_(std::move(root)) {}

  void describe(RankRow& rank) const override {
    const fs::path processors = root_ / "proc/cpuinfo";
    rank.cpu_model = entry_in(processors, "model name");
    // An Arm processor has numbers in place of a name.
    if (const std::string part = entry_in(processors, "CPU part");
        rank.cpu_model.empty() && !part.empty()) {
      rank.cpu_model = "Arm " + entry_in(processors, "CPU implementer") + " " + part;
    }
    if (const std::string total = entry_in(root_ / "proc/meminfo", "MemTotal"); !total.empty()) {
      rank.host_memory_bytes = 1024 * std::strtod(total.c_str(), nullptr);
    }
    std::ifstream lines(processors);
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("processor")) {
        rank.host_cores = std::fmax(rank.host_cores, 0) + 1;
      }
    }
    rank.kernel = first_line(root_ / "proc/sys/kernel/osrelease");
    // Only x86 says whether it runs under a hypervisor.
    if (const std::string flags = entry_in(processors, "flags"); !flags.empty()) {
      rank.host_kind =
          (" " + flags + " ").find(" hypervisor ") == std::string::npos ? "physical" : "virtual";
    }
  }

 private:
  fs::path root_;
};

}  // namespace

std::unique_ptr<EvidenceSource> host_source(const EvidencePaths& paths,
                                            const std::string& /*gpu_uuid*/) {
  return std::make_unique<HostSource>(paths.root);
}

}  // namespace gpumuster
