#pragma once

#include <string>
#include <vector>

#include "src/health/expected.hpp"
#include "src/health/finding.hpp"

namespace gpumuster {

/// A GPU's best rate in the rated cases of one kind.
struct Rate {
  /// As "memory" or "compute bf16".
  std::string name;
  Resource resource = Resource::memory;
  double value = missing;
  Expectation expected;
  Verdict verdict = Verdict::pass;
  /// The rate, and what it was held against.
  std::string sentence;
};

/// Gives it its verdict and its sentence.
void hold_against_hardware(Rate& rate);

/// For each rank, held against what its hardware should do.
std::vector<std::vector<Rate>> judge_rates(const Record& record);

/// For each rank of a small record, the cases in which it is slower than the GPUs of its model.
std::vector<std::vector<Rate>> slower_than_peers(const Record& record);

/// The highest of a rank's readings in that column.
double highest_reading(const Record& record, int rank, double EvidenceRow::* column);

}  // namespace gpumuster
