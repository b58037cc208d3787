#pragma once

#include "src/benchmarks/soak_plan.hpp"
#include "src/job/case_runner.hpp"
#include "src/job/progress.hpp"

namespace gpumuster {

/// Repeats the plan's cycle until the time is up, or no rank can go on. Every rank calls it.
/// `exchanges` is null where the plan has no work between GPUs.
void run_soak(SoakPlan plan, Job& job, CaseRunner& runner, ExchangeRunner* exchanges,
              Progress& progress);

}  // namespace gpumuster
