#pragma once

#include <string>
#include <utility>
#include <vector>

#include "src/results/rows.hpp"

namespace gpumuster {

using Provenance = std::vector<std::pair<std::string, std::string>>;

/// Everything that a results file holds.
struct Record {
  Provenance provenance;
  bool complete = false;
  std::vector<RankRow> ranks;
  std::vector<NodeRow> nodes;
  std::vector<CaseRow> cases;
  Measured measured;

  /// Takes in a rank's rows. One with a finding becomes that rank's status.
  void add(Measured more);

  /// Keeps a rank's first finding, unless a graver one follows.
  void blame(int rank, const Outcome& outcome, const std::string& phase);

  [[nodiscard]] bool has_finding() const;
};

/// As "sum cuda f32 2^28".
std::string title_of(const CaseRow& row);

}  // namespace gpumuster
