#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "src/device/device.hpp"
#include "src/record/record.hpp"
#include "src/timing/flow.hpp"
#include "src/timing/stopping.hpp"
#include "src/timing/workload.hpp"

namespace gpumuster {

/// What the harness can time. docs/benchmarks.md draws them.
enum class Interval : std::uint8_t {
  // A rank alone, with no communication.
  device,    ///< The device's own clock around the work.
  enqueue,   ///< Until `enqueue` returns.
  total,     ///< Until `finish` returns.
  overhead,  ///< `total`, less the case's `busy_seconds`.
  cpu,       ///< The thread's CPU time over `total`.
  // In a team, which starts each sample together.
  local,    ///< As `total`.
  wait,     ///< From there until the slowest rank has finished.
  combine,  ///< The call of that name.
  apply,    ///< Likewise.
  whole,    ///< The slowest rank's `local`, and the last two.
  // In a child process.
  probe,  ///< The figure with the metric's name.
};

constexpr bool needs_team(Interval interval) {
  return interval >= Interval::local && interval <= Interval::whole;
}

struct Metric {
  std::string name;
  Interval interval;
  Role role;
  /// Whether the case's bytes and operations pass in this time.
  bool has_rate = false;
  /// Whether the printed table shows it.
  bool headline = false;
};

struct ExchangePlan;

struct ProbeTask {
  std::string name;
  bool sees_all_gpus = false;
};

using MakeWorkload = std::function<std::unique_ptr<Workload>(Device&)>;

/// A case's part in each cycle of a soak.
struct Soaking {
  /// The weight of its benchmark in a cycle's time, which that one's cases divide.
  double weight = 0;
  /// The shortest stretch whose speed can be held against another's.
  double least_seconds = 0;
  /// In place of the case's own, if there is one.
  MakeWorkload make;
};

/// One configuration of a benchmark. Every rank lists the same cases in the same order.
struct Case {
  /// The plan fills in `benchmark`, and each metric the rest of its own row.
  CaseRow row;
  std::vector<Metric> metrics;
  /// Either this, or `probes`.
  MakeWorkload make;
  std::vector<ProbeTask> probes;
  /// Or else these, with one metric and a rule for `stopping`.
  std::optional<Streams> streams;
  /// Or else work between GPUs; see exchange.hpp.
  std::shared_ptr<const ExchangePlan> exchange;

  Traffic traffic = Traffic::none;
  /// What it allocates where it runs.
  double memory_bytes = 0;
  /// How often one sample repeats the work. Times are for one repeat.
  int repeats = 1;
  double busy_seconds = 0;
  /// In place of the suite's.
  std::optional<StoppingRule> stopping;
  /// If not 0, a row keeps only the means over so many equal stretches of its samples.
  std::size_t stretches = 0;
  /// If a soak repeats it. Of a series of sizes between GPUs it takes the largest that has run.
  std::optional<Soaking> soak;
  /// Whether a node's ranks run it one after another.
  bool in_turns = false;
  /// If there is one, the case's rows are `skipped`.
  std::string skip_reason;

  // These may differ from rank to rank.
  bool takes_part = true;
  int team = 0;
  int partner = -1;

  [[nodiscard]] std::vector<CaseRow> rows() const;
  [[nodiscard]] bool is_of_soak() const { return row.role == Role::soak; }
  [[nodiscard]] bool has_team() const;
  [[nodiscard]] bool has(Interval interval) const;
};

/// `device`, `enqueue` and `total`.
std::vector<Metric> kernel_metrics();

/// The one metric of a load whose time is not judged by itself.
Metric stress_metric(Interval interval, bool has_rate = false);

/// Those of `kernel_metrics`, and `local`, `wait` and `allreduce`.
std::vector<Metric> distributed_metrics();

}  // namespace gpumuster
