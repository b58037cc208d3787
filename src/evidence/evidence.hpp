#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "src/evidence/source.hpp"

namespace gpumuster {

/// All sources of evidence on one rank, and the readings that they have given.
class Evidence {
 public:
  /// The sources of a GPU, and `with_node` those of its node too.
  Evidence(const EvidencePaths& paths, const std::string& gpu_uuid, bool with_node = false);

  void describe(RankRow& rank) const;

  /// Nothing if no source takes readings here.
  [[nodiscard]] std::optional<EvidenceRow> read(int own_contexts) const;

  /// Takes readings while `load` runs. Each starts as `blank` makes it, with its rank and time.
  void watch(const std::function<void()>& load, int own_contexts,
             const std::function<EvidenceRow()>& blank);

  /// For a run of hours: pauses that long between readings from now on, and keeps of those so far
  /// only what the sources need to observe the same. Readings get new numbers.
  void go_on_for_long(double seconds_between_readings);

  /// Keeps what a benchmark has seen of the rank's GPU, to be reported with the rest.
  void keep(const std::vector<ObservationRow>& seen, double time);

  /// Has the sources look again. `time` is the run's clock.
  void update(double time, bool is_last);

  /// Adds the readings from number `first` on, and all that has been observed so far.
  void report(const RankRow& rank, std::size_t first, Measured& into) const;

  [[nodiscard]] std::size_t reading_count() const { return readings_.size(); }

 private:
  [[nodiscard]] std::optional<EvidenceRow> filled(EvidenceRow reading, int own_contexts) const;

  EvidenceSources sources_;
  /// They come first.
  std::size_t gpu_sources_;
  std::vector<EvidenceRow> readings_;
  std::vector<ObservationRow> kept_;
  double least_pause_ = 0;
  double last_thorough_update_ = 0;
  double last_update_ = missing;
  /// The sources' states seldom change, and go with only some reports.
  bool has_new_states_ = true;
};

}  // namespace gpumuster
