// What the kernel's log says of GPUs, NVSwitches and adapters, since boot and during the run.
#include <fcntl.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "src/base/descriptor.hpp"
#include "src/base/variables.hpp"
#include "src/evidence/driver/xid_log.hpp"
#include "src/evidence/host/log_text.hpp"
#include "src/evidence/ports/adapter_log.hpp"
#include "src/evidence/source.hpp"

namespace gpumuster {
namespace {

std::string own_log(const EvidencePaths& paths) {
  std::string path = paths.kernel_log;
  if (const std::size_t place = path.find("%n");
      place != std::string::npos && !paths.host_names.empty()) {
    path.replace(place, 2, paths.host_names.front());
  }
  return path;
}

class KernelLog final : public EvidenceSource {
 public:
  explicit KernelLog(const EvidencePaths& paths)
      : path_(own_log(paths)),
        is_required_(paths.is_log_required),
        text_(paths.host_names),
        adapters_(read_ports(paths.root, {}, "")),
        file_(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)),
        error_(file_.get() < 0 ? errno : 0) {
    read_on(missing);
  }

  void update(double time, bool /*is_thorough*/) override { read_on(time); }

  [[nodiscard]] std::vector<SourceState> states(const RankRow& rank) const override {
    std::string why_not = error_ != 0 ? std::strerror(error_) : text_.why_unfit();
    if (why_not.empty() && text_.xid_mentions() > log_.reports()) {
      why_not = "a line about an Xid is cut or wrapped";
    }
    SourceState state =
        source_state(node_of(rank), kernel_log_source_name, why_not.empty(), why_not);
    state.row.required = is_required_ ? 1 : 0;
    if (std::error_code unknown; is_required_ && why_not.empty() && text_.fingerprint() != 0 &&
                                 std::filesystem::is_regular_file(path_, unknown)) {
      // Few enough bits for a double, which a merge may make of it.
      constexpr unsigned spare_bits = 12;
      state.row.fingerprint = static_cast<std::int64_t>(
          (text_.fingerprint() ^ std::hash<std::string>()(path_)) >> spare_bits);
    }
    return {state};
  }

  [[nodiscard]] std::vector<Observation> observe(
      const RankRow& rank, std::span<const EvidenceRow> /*readings*/) const override {
    if (!text_.why_unfit().empty()) {
      return {};
    }
    std::vector<Observation> seen = adapters_.observations(rank.node);
    for (const auto& [address, device] : log_.devices()) {
      const ComponentRow gpu{.kind = ComponentKind::gpu,
                             .name = device.uuid.empty() ? address : device.uuid,
                             .node = rank.node,
                             .pci_address = address};
      const std::vector<ObservationRow> rows = observations_of(device.xids);
      for (std::size_t index = 0; index < rows.size(); ++index) {
        const bool of_switch = device.xids[index].of_switch;
        seen.emplace_back(of_switch ? node_of(rank) : gpu, rows[index]).row.part =
            of_switch ? "NVSwitch " + address : "";
      }
      for (ObservationRow row : device.failed_starts) {
        // A later start leaves no line, and only a job that may see the GPU can tell.
        if (row.cause == "start-failed" && variable("CUDA_VISIBLE_DEVICES")) {
          row.cause = "start-failed-outside-job";
        }
        seen.emplace_back(gpu, row);
      }
    }
    for (Observation& observation : seen) {
      observation.row.source = "kernel log";
    }
    return seen;
  }

 private:
  /// What was logged before the run has no time.
  void read_on(double time) {
    // /dev/kmsg gives one record for each call, and refuses a buffer that it does not fit.
    std::array<char, 1 << 14> buffer{};
    for (bool has_new_bytes = false; error_ == 0;) {
      const ssize_t count = ::read(file_.get(), buffer.data(), buffer.size());
      if (count > 0) {
        has_new_bytes = true;
        take({buffer.data(), static_cast<std::size_t>(count)}, time);
      } else if (count == 0 || errno == EAGAIN) {
        // A saved log may lack its last line break.
        take(has_new_bytes ? "\n" : "", time);
        return;
      } else if (errno != EPIPE && errno != EINTR) {
        // EPIPE only says that old records were overwritten.
        error_ = errno;
      }
    }
  }

  void take(std::string_view bytes, double time) {
    text_.take(bytes, [&](std::string_view line) {
      log_.read(line, time);
      adapters_.read(line, time);
    });
  }

  std::string path_;
  bool is_required_;
  LogText text_;
  XidLog log_;
  AdapterLog adapters_;
  Descriptor file_;
  int error_;
};

}  // namespace

std::unique_ptr<EvidenceSource> kernel_log_source(const EvidencePaths& paths,
                                                  const std::string& /*gpu_uuid*/) {
  return std::make_unique<KernelLog>(paths);
}

}  // namespace gpumuster
