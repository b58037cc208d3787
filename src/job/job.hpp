#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "src/cli/options.hpp"
#include "src/cluster/communicator.hpp"
#include "src/cluster/watchdog.hpp"
#include "src/job/collector.hpp"
#include "src/output/saver.hpp"
#include "src/timing/nvtx_range.hpp"

namespace gpumuster {

/// The ranks going through phases together, under the deadline, with their results kept safe.
/// All calls but `hold` are made by every rank, in the same order.
class Job {
 public:
  Job(const Communicator& world, double deadline, std::optional<OutputFile> output);

  [[nodiscard]] const Communicator& world() const { return world_; }

  /// Gives the job its file. Throws a `UsageError` if that is not to be had.
  void claim_output(const OutputOptions& options);

  /// Waits for all ranks, and starts a phase.
  void begin(const std::string& phase, const ExpectedRows& rows = {}, double extra_seconds = 0);

  /// Starts the phase's deadline again. Call it where all ranks are known to have got on.
  void renew_deadline();

  /// The phases and results that follow are of that cycle of the soak. `moment` ends their names.
  void enter_cycle(int cycle, const std::string& moment);

  /// Changes the record, on the ranks that keep one.
  void edit(const std::function<void(Record&)>& change);

  /// Replaces every rank's row. A finding against it stays.
  void introduce(const RankRow& own);

  /// What this rank has so far in the phase, which is saved even if another rank hangs.
  void hold(const Measured& measured);

  /// Brings results to the collectors.
  void gather(const Measured& measured);

  /// Gathers the phase's last results, and saves now and then.
  void submit(const Measured& measured);

  /// Throws a `UsageError` if the file cannot be written, or the set-up leaves nothing to measure.
  void save();

  /// Saves, prints the results and gives the exit status.
  Exit conclude();

  /// After `conclude` has given that status: the same, or a graver one from the full verdict.
  Exit judge(Exit status, const std::string& site);

 private:
  struct LastWords {
    std::string what_hangs = "writing hangs; check the file system, and what reads stdout";
    std::string findings;
    Exit status = Exit::cut_short;
  };

  [[nodiscard]] std::vector<int> collectors() const;

  /// Keeps what is to be said, should the write that follows never return.
  void note_last_words(const Record& record, bool saved);

  /// Prints the conclusion, and gives the exit status.
  Exit announce(const Record& record, bool saved, const std::string& why_cut_short);

  // The watchdog calls these.
  void save_at_once();
  Exit conclude_early(const StatusPoll& poll);
  Exit give_up_writing();

  const Communicator& world_;
  /// Guards the next three, which the rank's own thread and its watchdog both use.
  std::timed_mutex mutex_;
  /// On the first and the last rank alone.
  std::optional<Collector> collector_;
  Saver saver_;
  /// Set once the conclusion is printed. Nothing that happens later changes it.
  std::optional<Exit> concluded_;

  std::mutex last_words_mutex_;
  LastWords last_words_;

  std::string phase_;
  double extra_seconds_ = 0;
  std::string moment_;
  std::optional<NvtxRange> range_;
  int gathers_ = 0;
  bool is_saved_ = false;
  Watchdog watchdog_;
};

}  // namespace gpumuster
