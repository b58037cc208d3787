// The Xids and SXids in the kernel's log, since boot and during the run.
#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "src/base/descriptor.hpp"
#include "src/evidence/driver/xid_log.hpp"
#include "src/evidence/source.hpp"

namespace gpumuster {
namespace {

class KernelLog final : public EvidenceSource {
 public:
  explicit KernelLog(const std::filesystem::path& path)
      : file_(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)),
        error_(file_.get() < 0 ? errno : 0) {
    read_on(missing);
  }

  void describe(RankRow& rank) const override {
    if (error_ != 0) {
      add_unread(rank.unread_of_node, fmt::format("the kernel log ({})", std::strerror(error_)));
    }
  }

  void update(double time, bool /*is_thorough*/) override { read_on(time); }

  [[nodiscard]] std::vector<Observation> observe(
      const RankRow& rank, std::span<const EvidenceRow> /*readings*/) const override {
    std::vector<Observation> seen;
    for (const auto& [address, device] : log_.devices()) {
      const std::vector<ObservationRow> rows = observations_of(device.xids);
      for (std::size_t index = 0; index < rows.size(); ++index) {
        Observation& added = seen.emplace_back(node_of(rank), rows[index]);
        added.row.source = "kernel log";
        if (device.xids[index].of_switch) {
          added.row.part = "NVSwitch " + address;
        } else {
          added.of = {.kind = ComponentKind::gpu,
                      .name = device.uuid.empty() ? address : device.uuid,
                      .node = rank.node,
                      .pci_address = address};
        }
      }
    }
    return seen;
  }

 private:
  /// What was logged before the run has no time.
  void read_on(double time) {
    // /dev/kmsg gives one record for each call, and refuses a buffer that it does not fit.
    std::array<char, 1 << 14> buffer{};
    while (error_ == 0) {
      const ssize_t count = ::read(file_.get(), buffer.data(), buffer.size());
      if (count > 0) {
        take({buffer.data(), static_cast<std::size_t>(count)}, time);
      } else if (count == 0 || errno == EAGAIN) {
        // A saved log may lack its last line break.
        take("\n", time);
        return;
      } else if (errno != EPIPE && errno != EINTR) {
        // EPIPE only says that old records were overwritten.
        error_ = errno;
      }
    }
  }

  void take(std::string_view text, double time) {
    constexpr std::size_t longest_line = 4096;
    for (const char character : text) {
      if (character == '\n' || character == '\r') {
        log_.read(line_, time);
        line_.clear();
      } else if (line_.size() < longest_line) {
        line_ += character;
      }
    }
  }

  Descriptor file_;
  int error_;
  std::string line_;
  XidLog log_;
};

}  // namespace

std::unique_ptr<EvidenceSource> kernel_log_source(const EvidencePaths& paths,
                                                  const std::string& /*gpu_uuid*/) {
  return std::make_unique<KernelLog>(paths.kernel_log);
}

}  // namespace gpumuster
