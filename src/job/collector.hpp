#pragma once

#include <span>
#include <vector>

#include "src/cluster/status_poll.hpp"
#include "src/record/record.hpp"

namespace gpumuster {

/// The rows that a phase is to give for each rank in it.
struct ExpectedRows {
  int first_case = 0;
  int cases = 0;
  int attempt = 1;
};

/// Builds the job's record from what the ranks send, each part once.
class Collector {
 public:
  explicit Collector(int ranks);

  [[nodiscard]] Record& record() { return record_; }

  void begin_phase(const ExpectedRows& rows);

  /// Takes in a rank's part of a gather, unless it has that already.
  void add(int rank, int gather, std::span<const char> measured);

  /// Takes in the results that came with the answers, and gives each culprit the rows that it owes.
  /// A crash in the network's test blames no part, and is given back in words.
  std::string add(const StatusPoll& poll);

 private:
  Record record_;
  std::vector<int> last_gather_;
  ExpectedRows expected_;
  std::size_t rows_before_phase_ = 0;
};

}  // namespace gpumuster
