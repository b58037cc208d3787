// The one place where ranks are timed together.
#pragma once

#include "src/cluster/communicator.hpp"
#include "src/timing/measurement.hpp"

namespace gpumuster {

/// Samples the case's team metrics. Every member of `team` calls it, with a workload that
/// `measure_alone` has passed. A member that fails leaves, and the rest start again without it.
void measure_together(const Case& measured, Workload& work, Device& device, Communicator team,
                      const StoppingRule& rule, Measurement& into);

}  // namespace gpumuster
