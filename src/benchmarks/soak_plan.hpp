// What a soak repeats, and for how long in each cycle.
#pragma once

#include <vector>

#include "src/benchmarks/benchmark.hpp"

namespace gpumuster {

/// Throws a `UsageError` if a soak is asked for, and the plan has nothing that it repeats.
void check_has_soak(const Selection& selection, const std::vector<Case>& plan);

/// Throws a `UsageError` if the soak and the suite before it cannot end in the job's time.
void check_soak_fits(const Selection& selection, double seconds_left);

class SoakPlan {
 public:
  /// `rounds` says for each case of `plan` in how many rounds it has run, which for one between
  /// GPUs may be none or many.
  SoakPlan(const std::vector<Case>& plan, const std::vector<int>& rounds, double seconds,
           double deadline);

  /// Those of a cycle, in order. Each has one metric.
  [[nodiscard]] const std::vector<Case>& cases() const { return cases_; }

  [[nodiscard]] double seconds() const { return seconds_; }
  /// About what a cycle lasts.
  [[nodiscard]] double cycle_seconds() const { return cycle_seconds_; }

  /// Sets the cases' lengths for the cycle that begins once the soak has lasted that long.
  void time_next_cycle(double elapsed);

 private:
  double seconds_;
  double deadline_;
  std::vector<Case> cases_;
  /// For each case, the share of a cycle that one of its rounds gets.
  std::vector<double> shares_;
  double cycle_seconds_;
  /// When the last cycle began, and how much time its cases were given.
  double last_began_ = 0;
  double last_given_ = 0;
};

}  // namespace gpumuster
