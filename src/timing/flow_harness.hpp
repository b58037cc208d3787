// The one place where streams between ranks are timed.
#pragma once

#include "src/cluster/communicator.hpp"
#include "src/timing/flow.hpp"
#include "src/timing/stopping.hpp"

namespace gpumuster {

/// Runs all ranks' flows at once for the rule's seconds, one way and then the other. Every rank
/// calls it. A row is what its `component` received from its `peer`: a sample is the time for a
/// message over a stretch of the stream, and `answer` is how many arrived. A flow in which nothing
/// moves for `patience` seconds is given up. It blames no rank, since either end may be at fault.
/// All ranks call `on_progress` together, before each stream.
Measured measure_flows(Flows flows, const Communicator& world, const StoppingRule& rule,
                       double patience, const ResultRow& prototype,
                       const std::function<void()>& on_progress);

}  // namespace gpumuster
