#pragma once

#include "src/base/clock.hpp"
#include "src/job/job.hpp"

namespace gpumuster {

/// Lets a phase last longer than the deadline for as long as every rank makes progress. The ranks
/// meet now and then between two samples, and the deadline starts again once all have come. So one
/// that hangs or freezes is named within the deadline of its last sample.
class RollCall {
 public:
  RollCall(Job& job, double deadline);

  /// After each of this rank's samples.
  void note_progress();

  /// Once this rank has done its part, or if it has none. Returns when all have.
  void wait_for_the_rest();

 private:
  /// Whether any rank is still at work.
  bool meet(bool is_at_work);

  Job& job_;
  double interval_;
  double met_ = now();
};

}  // namespace gpumuster
