// What an evidence source is. docs/architecture.md shows how to add one.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "src/record/record.hpp"

namespace gpumuster {

/// Where the sources look. Tests put stand-ins here.
struct EvidencePaths {
  std::string nvml_library = "libnvidia-ml.so.1";
  std::filesystem::path pci_devices = "/sys/bus/pci/devices";
  /// The kernel's own, or a file that holds a copy.
  std::filesystem::path kernel_log = "/dev/kmsg";
  /// What the rest of /proc and /sys lies under.
  std::filesystem::path root = "/";
  /// Whether the user has named `kernel_log`.
  bool is_log_required = false;
  /// What the node is called, first by the job. A log may hold other hosts' lines.
  std::vector<std::string> host_names;
};

/// One place that tells of the hardware's state. It only reads, and it never judges. What it
/// cannot read stays missing, and is no error: `states` says so.
class EvidenceSource {
 public:
  EvidenceSource() = default;
  EvidenceSource(const EvidenceSource&) = delete;
  EvidenceSource& operator=(const EvidenceSource&) = delete;
  EvidenceSource(EvidenceSource&&) = delete;
  EvidenceSource& operator=(EvidenceSource&&) = delete;
  virtual ~EvidenceSource() = default;

  /// Fills in what does not change in a run.
  virtual void describe(RankRow& /*rank*/) const {}

  /// Fills in a reading, on a thread beside the load. False if this source has none.
  /// `own_contexts` of the GPU's processes are this job's.
  virtual bool read(EvidenceRow& /*reading*/, int /*own_contexts*/) const { return false; }

  /// Looks again at what it follows, after every case. `time` is the run's clock. What is slow to
  /// read need only be read when `is_thorough`: now and then, and at the end.
  virtual void update(double /*time*/, bool /*is_thorough*/) {}

  /// What it has read so far, and what it has not.
  [[nodiscard]] virtual std::vector<SourceState> states(const RankRow& /*rank*/) const {
    return {};
  }

  /// After every case: all that it has seen so far that a healthy machine would not show.
  [[nodiscard]] virtual std::vector<Observation> observe(
      const RankRow& /*rank*/, std::span<const EvidenceRow> /*readings*/) const {
    return {};
  }
};

using EvidenceSources = std::vector<std::unique_ptr<EvidenceSource>>;

/// Whose state a source tells. A node's sources are opened once for each node.
enum class EvidenceOf : std::uint8_t { gpu, node };

/// This build's sources of that kind. `gpu_uuid` is empty for a GPU that must be left alone.
EvidenceSources open_sources(EvidenceOf subject, const EvidencePaths& paths,
                             const std::string& gpu_uuid);

}  // namespace gpumuster
