// The rule of analysis/gpumuster/checks/peers.py, for `check` and the retest. A test holds the two
// together.
#pragma once

#include <vector>

#include "src/rules/rules.hpp"

namespace gpumuster {

/// What the healthy ones among like parts take.
struct Reference {
  double seconds = missing;
  /// A robust standard deviation, of the times' logarithms.
  double spread = missing;
  /// Wider than asked for where the reference is a single GPU, which may be a lucky chip.
  Limits limits;

  [[nodiscard]] Verdict verdict_on(double time) const;
};

/// The majority's, unless enough parts are clearly faster: then those are the healthy ones.
Reference reference_of(std::vector<double> times, Limits limits);

}  // namespace gpumuster
