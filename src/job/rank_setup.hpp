#pragma once

#include <optional>
#include <vector>

#include "src/cli/options.hpp"
#include "src/device/prober.hpp"
#include "src/job/environment.hpp"
#include "src/job/job.hpp"

namespace gpumuster {

/// A rank's place in the job: its node, its GPU and its cores.
struct RankSetup {
  RankRow row;
  Layout layout;
  std::optional<Prober> prober;
  std::optional<Gpu> gpu;
  int sharers = 1;
  /// Why the GPU cannot be used, if it cannot.
  Outcome outcome;

  /// Notes that the GPU is of no further use.
  void give_up(const Outcome& why, const std::string& phase);
};

/// Throws a `UsageError` if this build or this job cannot use a GPU.
Prober prober_for(const BindOptions& options, const Environment& environment);

/// All of them, though CUDA shows a process only some MIG slices.
Survey survey_of(const AssignedGpus& assigned, const Prober& prober);

/// For `Environment::survey`. Empty if no GPU is to be used, or `set_up_rank` is going to refuse.
std::optional<Survey> survey_before_mpi(const BindOptions& options, const Environment& environment);

/// Binds every rank, and enters ranks and nodes in the job's record. No rank gets a context.
/// Throws a `UsageError` on all ranks if the launch is wrong.
RankSetup set_up_rank(Job& job, const BindOptions& options, const Environment& environment);

}  // namespace gpumuster
