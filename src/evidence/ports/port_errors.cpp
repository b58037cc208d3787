// The growth of the network ports' error counters during the run.
#include <array>
#include <optional>

#include "src/evidence/growth.hpp"
#include "src/evidence/ports/ports.hpp"
#include "src/evidence/source.hpp"
#include "src/evidence/sysfs.hpp"

namespace gpumuster {
namespace {

struct PortCounter {
  const char* file;
  const char* cause;
  /// InfiniBand's counters stop at their top.
  double top = missing;
};

constexpr std::array<PortCounter, 10> rdma_counters{
    {{"counters/link_downed", "port-flapping", 0xff},
     {"counters/symbol_error", "symbol-errors", 0xffff},
     {"counters/excessive_buffer_overrun_errors", "link-integrity-errors", 0xf},
     {"counters/local_link_integrity_errors", "link-integrity-errors", 0xf},
     {"counters/link_error_recovery", "link-recoveries", 0xff},
     {"counters/port_rcv_errors", "receive-errors", 0xffff},
     {"counters/port_xmit_discards", "discarded-packets", 0xffff},
     {"hw_counters/local_ack_timeout_err", "ack-timeouts"},
     {"hw_counters/roce_slow_restart", "slow-restarts"},
     {"hw_counters/rnr_nak_retry_err", "receiver-not-ready"}}};

// Not retrans_pkts: EFA resends packets whenever a path is busy.
constexpr std::array<PortCounter, 6> efa_counters{
    {{"hw_counters/rx_drops", "discarded-packets"},
     {"hw_counters/retrans_timeout_events", "ack-timeouts"},
     {"hw_counters/impaired_remote_conn_events", "impaired-connections"},
     {"hw_counters/unresponsive_remote_events", "impaired-connections"},
     {"hw_counters/rdma_read_wr_err", "failed-transfers"},
     {"hw_counters/rdma_write_wr_err", "failed-transfers"}}};

// Not hni_pcs_corrected_cw: a healthy link corrects codewords all the time.
constexpr std::array<PortCounter, 2> slingshot_counters{
    {{"telemetry/hni_pcs_uncorrected_cw", "uncorrected-codewords"},
     {"telemetry/pct_spt_timeouts", "ack-timeouts"}}};

std::span<const PortCounter> counters_of(const Port& port) {
  if (port.link_layer == efa_layer) {
    return efa_counters;
  }
  return port.link_layer == slingshot_layer ? std::span<const PortCounter>(slingshot_counters)
                                            : rdma_counters;
}

constexpr std::array<PortCounter, 2> interface_counters{
    {{"carrier_down_count", "port-flapping"}, {"statistics/rx_crc_errors", "receive-errors"}}};

class PortErrors final : public EvidenceSource {
 public:
  explicit PortErrors(const std::filesystem::path& root) {
    for (const Port& port : read_ports(root, interface_addresses(), "")) {
      // Reading an NVSwitch's management port floods the kernel's log.
      if (!port.is_active || port.manages_nvswitches) {
        continue;
      }
      Watched& watched = ports_.emplace_back(Watched{.name = port.name});
      if (port.is_rdma()) {
        follow(port, port.folder, counters_of(port), watched);
        watched.link_downs = number_in(std::filesystem::path(port.folder) / "counters/link_downed");
      }
      if (!port.own_interface.empty() && (port.is_rdma() || !port.pci_path.empty())) {
        // An interface's counters do not stand in for those of RDMA.
        Watched aside;
        const std::filesystem::path folder = root / "sys/class/net" / port.own_interface;
        follow(port, folder, interface_counters, port.is_rdma() ? aside : watched);
        if (port.link_layer != "InfiniBand") {
          watched.link_downs = number_in(folder / "carrier_down_count");
        }
      }
    }
  }

  [[nodiscard]] std::vector<SourceState> states(const RankRow& rank) const override {
    std::vector<SourceState> all;
    all.reserve(ports_.size());
    for (const Watched& port : ports_) {
      const ComponentRow part{.kind = ComponentKind::port, .name = port.name, .node = rank.node};
      all.push_back(port.has_full_counter
                        ? source_state(part, "port-errors", false,
                                       "one has stopped at its top; perfquery -R clears it")
                        : (port.counter ? followed_.at(*port.counter).growth : Growth())
                              .state(part, "port-errors"));
    }
    return all;
  }

  void update(double time, bool is_thorough) override {
    for (Followed& counter : followed_) {
      if (is_thorough) {
        counter.growth.update(number_in(counter.file), time);
      }
    }
  }

  [[nodiscard]] std::vector<Observation> observe(
      const RankRow& rank, std::span<const EvidenceRow> /*readings*/) const override {
    std::vector<Observation> seen;
    for (const Followed& counter : followed_) {
      if (counter.growth.has_grown()) {
        seen.push_back(
            {{.kind = ComponentKind::port, .name = counter.port, .node = rank.node},
             counter.growth.in(
                 {.cause = counter.cause, .source = "sysfs", .detail = counter.file.filename()})});
      }
    }
    // It blames nothing, but may have grown since an earlier run.
    for (const Watched& port : ports_) {
      if (port.link_downs > 0) {
        seen.push_back({{.kind = ComponentKind::port, .name = port.name, .node = rank.node},
                        {.cause = "link-downs", .value = port.link_downs, .source = "sysfs"}});
      }
    }
    return seen;
  }

 private:
  struct Followed {
    std::string port;
    std::filesystem::path file;
    const char* cause;
    Growth growth;
  };

  struct Watched {
    std::string name;
    /// One of `followed_` that is the port's.
    std::optional<std::size_t> counter;
    bool has_full_counter = false;
    double link_downs = missing;
  };

  /// A counter that cannot be read is never asked again.
  void follow(const Port& port, const std::filesystem::path& folder,
              std::span<const PortCounter> counters, Watched& watched) {
    for (const PortCounter& counter : counters) {
      if (const double count = number_in(folder / counter.file); count >= 0) {
        watched.has_full_counter = watched.has_full_counter || count == counter.top;
        watched.counter = followed_.size();
        followed_.push_back({port.name, folder / counter.file, counter.cause, Growth(count)});
      }
    }
  }

  std::vector<Followed> followed_;
  std::vector<Watched> ports_;
};

}  // namespace

std::unique_ptr<EvidenceSource> port_errors_source(const EvidencePaths& paths,
                                                   const std::string& /*gpu_uuid*/) {
  return std::make_unique<PortErrors>(paths.root);
}

}  // namespace gpumuster
