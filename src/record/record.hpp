// The tables of a results file, as plain data. A row's `fields` names its columns, and
// docs/file-format.md explains them. A column that a release has written keeps its name and its
// meaning.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "src/record/case_row.hpp"
#include "src/record/component_row.hpp"
#include "src/record/components.hpp"
#include "src/record/evidence_row.hpp"
#include "src/record/node_row.hpp"
#include "src/record/rank_row.hpp"
#include "src/record/result_row.hpp"
#include "src/record/sources.hpp"
#include "src/record/spooled_table.hpp"

namespace gpumuster {

using Provenance = std::vector<std::pair<std::string, std::string>>;

/// What has been measured, by one rank in one phase.
struct Measured {
  std::vector<ResultRow> results;
  std::vector<double> samples;
  std::vector<EvidenceRow> evidence;
  /// What a rank's results name by `component` and `peer`, where that is neither a rank's GPU nor
  /// its node.
  std::vector<ComponentRow> components;
  /// All that rank `observer` has seen so far. Later readings can clear an earlier one, as when an
  /// idle link steps up, so these replace what it has sent before. Those of no observer stay.
  int observer = -1;
  std::vector<Observation> observations;
  std::vector<SourceState> sources;

  static void fields(auto&& visit) {
    visit("results", &Measured::results);
    visit("samples", &Measured::samples);
    visit("evidence", &Measured::evidence);
    visit("components", &Measured::components);
    visit("observer", &Measured::observer);
    visit("observations", &Measured::observations);
    visit("sources", &Measured::sources);
  }
};

/// How far a soak has come. It holds nothing that grows with the cycles.
struct SoakState {
  /// 0 before the soak.
  int cycle = 0;
  /// What follows a case's title to say when it ran.
  std::string moment;
  /// Of its first sound result, and of its last.
  double started = missing;
  double ended = missing;
  /// Those of this cycle alone.
  std::deque<BriefResult> results;
  /// The ranks and cases that are among the record's `findings`.
  std::set<std::pair<int, int>> with_findings;

  [[nodiscard]] double seconds() const { return ended > started ? ended - started : 0; }
};

/// Everything that a results file holds.
struct Record {
  Provenance provenance;
  bool complete = false;
  /// Whether the job is a test of its GPUs, which must then leave none out.
  bool tests_gpus = false;
  std::vector<RankRow> ranks;
  std::vector<NodeRow> nodes;
  std::vector<CaseRow> cases;
  /// The long tables, which only the file needs whole.
  struct Spooled {
    SpooledTable<ResultRow> results;
    SpooledTable<double> samples;
    SpooledTable<EvidenceRow> evidence;
  } spooled;
  /// One for each of `spooled.results`, up to the soak.
  std::deque<BriefResult> results;
  SoakState soak;
  /// The rows that came with a finding, by their number, but for a soak's repeats of one.
  std::map<std::size_t, ResultRow> findings;
  /// Those that have been excused since, and count as skipped.
  std::set<std::size_t> excused;
  /// The cases in which some team got as far as a result.
  std::set<int> run_by_a_team;
  /// The highest of each column, for every rank that has readings.
  std::map<int, EvidenceRow> highest_readings;
  Components components;
  /// The components of each rank that has been described, so that no row searches for its own.
  struct Parts {
    int node;
    int gpu;
  };
  std::unordered_map<int, Parts> parts_of_rank;
  std::map<int, std::vector<ObservationRow>> observations_by_rank;
  Sources sources;

  /// Replaces a rank's row, and enters its node and GPU as components. A finding against it stays.
  void describe(RankRow row);

  /// Takes in a rank's rows. One with a finding becomes that rank's status, unless it is a team's.
  void add(Measured more);

  /// The rows that follow are of that cycle of the soak.
  void enter_cycle(int cycle, std::string moment);

  /// In a soak those of its present cycle, and else all.
  [[nodiscard]] const std::deque<BriefResult>& present_results() const {
    return soak.cycle > 0 ? soak.results : results;
  }

  /// Turns one of the `findings` into a row that was skipped.
  void excuse(std::size_t row);

  /// Keeps a rank's first finding, unless a graver one follows.
  void blame(int rank, const Outcome& outcome, const std::string& phase);

  /// What several ranks have seen of one component is listed once.
  [[nodiscard]] std::vector<ObservationRow> observations() const;

  /// Whether some work went wrong.
  [[nodiscard]] bool has_fault() const;

  /// Whether the job had something, and was asked to test it, that it has no usable result for.
  [[nodiscard]] bool leaves_something_untested() const;
};

/// As "sum cuda f32 2^28".
std::string title_of(const CaseRow& row);

}  // namespace gpumuster
