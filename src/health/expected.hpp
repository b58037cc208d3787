// What a GPU should do, as in analysis/gpumuster/machine/expected.py. A test holds the two
// together.
#pragma once

#include <string>

#include "src/record/record.hpp"
#include "src/rules/rules.hpp"

namespace gpumuster {

struct Expectation {
  /// Bytes or operations a second. All three are missing where nothing is known.
  double rate = missing;
  Limits floors;
  /// Where the rate comes from, as "that a healthy one reaches".
  std::string says;

  /// `basis` is a key of the rules' `floors`.
  static Expectation of(double rate, const std::string& basis, std::string says);

  [[nodiscard]] Verdict verdict_on(double measured) const;
};

/// For a rated case. `link` has the PCIe generation and width that the GPU trained at.
Expectation expectation_of(const CaseRow& measured, const RankRow& gpu, const EvidenceRow& link);

}  // namespace gpumuster
