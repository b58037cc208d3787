// Judges one node from a short examination, as `verdict` would judge the same readings.
#pragma once

#include <vector>

#include "src/health/contract.hpp"
#include "src/health/finding.hpp"
#include "src/health/rates.hpp"

namespace gpumuster {

struct GpuHealth {
  Finding ruling;
  std::vector<Rate> rates;
};

struct NodeHealth {
  /// `Verdict::skipped` if no GPU was tested.
  Verdict verdict = Verdict::pass;
  /// One for each rank.
  std::vector<GpuHealth> gpus;
  /// What is wrong with the node itself, or with its paths to its GPUs.
  std::vector<Finding> of_node;
  /// Those and the GPUs' own. A cause that several GPUs share is one finding about the node.
  std::vector<Finding> findings;
  /// Those that the site file waives, which are not among the others.
  std::vector<Finding> waived;
  std::vector<Clause> clauses;
  /// The sources of evidence that could not be read.
  std::vector<std::string> not_checked;
};

/// `record` has one node, and a rank for each of its GPUs. A busy GPU's status is `skipped`.
NodeHealth judge_node(const Record& record, const Site& site = {});

}  // namespace gpumuster
