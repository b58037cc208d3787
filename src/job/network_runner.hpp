// The phases of a network test. Every rank makes both calls.
#pragma once

#include <functional>
#include <memory>

#include "src/job/rank_setup.hpp"

namespace gpumuster {

/// Finds the ports and switches, and enters them in the record. Throws a `UsageError` if
/// `--adapters` cannot be met. Null if nothing that was selected needs them.
std::shared_ptr<const network::Fabric> survey_network(Job& job, const RankSetup& setup,
                                                      const Environment& environment,
                                                      const RunOptions& options);

/// Runs a case that has `streams`. `gpu` is null where the rank has none that works.
void run_streams(const Case& measured, int first_case, Job& job, const Environment& environment,
                 Device* gpu, double deadline, const std::function<double()>& clock);

}  // namespace gpumuster
