#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "src/base/errors.hpp"
#include "src/cluster/roll_call.hpp"
#include "src/results/output_file.hpp"
#include "src/results/record.hpp"

namespace gpumuster {

/// The rows that a phase is to give for each rank in it.
struct Expected {
  int first_case = 0;
  int cases = 0;
  int attempt = 1;
};

/// A keeper's record of the job, and its file. The rank's own thread and its watchdog both use it.
class Ledger {
 public:
  Ledger(int ranks, std::optional<OutputFile> output);

  void edit(const std::function<void(Record&)>& change);

  void expect(const Expected& rows);

  /// Takes in a rank's part of a gather, unless it has that already.
  void add(int rank, int gather, std::span<const char> measured);

  /// Throws if the file cannot be written.
  void save();
  /// Saves if saving has so far taken under 3% of the time. It reports a failure, once, and goes
  /// on.
  void save_if_cheap();
  void save_at_once();

  /// These save, print the results and the findings, and give the job's exit status.
  Exit conclude();
  Exit conclude(const RollCall& roll);

 private:
  void add_unlocked(int rank, int gather, std::span<const char> measured);
  void add_rows_for(const std::vector<Culprit>& culprits);
  bool try_to_save();
  Exit publish(const std::string& why_cut_short);

  std::timed_mutex mutex_;
  Record record_;
  std::optional<OutputFile> output_;
  std::vector<int> last_gather_;
  Expected expected_;
  std::size_t rows_before_phase_ = 0;
  double began_;
  double seconds_saving_ = 0;
  double seconds_per_sample_ = 0;
  std::string last_failure_;
};

}  // namespace gpumuster
