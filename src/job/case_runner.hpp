#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "src/device/host_device.hpp"
#include "src/evidence/evidence.hpp"
#include "src/job/exchange_runner.hpp"
#include "src/job/rank_setup.hpp"
#include "src/timing/harness.hpp"

namespace gpumuster {

/// A rank's devices, and the running of cases on them.
class CaseRunner {
 public:
  CaseRunner(Job& job, RankSetup& setup, const Environment& environment, Suite suite,
             double deadline);

  /// Creates the rank's context. Cases in child processes must be over by then.
  void open_gpu();
  void close_gpu();

  /// Runs the case as one phase, or as one for each turn. Every rank calls it.
  void run(const Case& measured, int first_case, int attempt);

  /// Between two cycles of a soak, which reads the sensors that many seconds apart.
  void begin_cycle(double seconds_between_readings);

  /// Whether this rank's GPU has failed or given a wrong result. It then sits the soak out.
  [[nodiscard]] bool has_failed() const { return has_failed_ || !setup_.outcome.ok(); }

  /// For the cases between GPUs. Every rank calls it, and closes the runner before its GPU.
  std::unique_ptr<ExchangeRunner> exchange_runner();

 private:
  struct Done {
    Measured rows;
    std::unique_ptr<Workload> work;
  };

  /// A node's ranks set their work up at once, and only measure it one after another.
  void run_in_turns(Case measured, bool takes_part, const ExpectedRows& expected);
  /// Gives the workload of a turn, which must outlast the other turns.
  std::unique_ptr<Workload> run_phase(const Case& measured, bool takes_part,
                                      const ExpectedRows& expected);
  Done measure(const Case& measured, bool takes_part, ResultRow prototype);
  /// Why this rank cannot run the case, unless it is `ok`.
  [[nodiscard]] Outcome obstacle_to(const Case& measured) const;
  /// Gives the workload if it may go on in a team.
  std::unique_ptr<Workload> measure_own_part(const Case& measured, Measurement& into,
                                             const UnderLoad& under_load,
                                             const std::function<void()>& on_progress);
  void report_evidence(std::size_t first_reading, Measured& into, bool is_last = false);
  [[nodiscard]] Device& device_for(const Case& measured);
  [[nodiscard]] double clock() const;

  Job& job_;
  RankSetup& setup_;
  const Environment& environment_;
  Suite suite_;
  double deadline_;
  double began_;
  /// When the GPU has got over the freeing of the earlier cases' memory.
  double cleared_at_ = 0;
  bool has_failed_ = false;
  HostDevice host_;
  std::unique_ptr<Device> gpu_;
  std::optional<Evidence> evidence_;
};

}  // namespace gpumuster
