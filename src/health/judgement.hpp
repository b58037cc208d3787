// Judges one GPU by itself, from a short examination.
#pragma once

#include <string>
#include <vector>

#include "src/results/rows.hpp"

namespace gpumuster {

/// A memory-bound kernel reaches 80 to 95% of the pins' rate on every healthy GPU known to us.
constexpr double least_share_of_peak = 0.6;

struct Examination {
  /// `skipped` if another job has the GPU.
  Outcome outcome;
  RankRow gpu;
  /// Bytes a second: the best that a kernel reached. A poor one is tried twice.
  double bandwidth = missing;
  double uncorrected_ecc = missing;
  std::vector<EvidenceRow> evidence;

  static void fields(auto&& visit) {
    visit("outcome", &Examination::outcome);
    visit("gpu", &Examination::gpu);
    visit("bandwidth", &Examination::bandwidth);
    visit("uncorrected_ecc", &Examination::uncorrected_ecc);
    visit("evidence", &Examination::evidence);
  }
};

struct Health {
  /// "pass", "fail" or "skipped".
  std::string verdict;
  std::string message;
};

Health judge_health(const Examination& examined);

}  // namespace gpumuster
