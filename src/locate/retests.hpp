// Who meets whom again, once some have been slow. This only gathers evidence, from a lower bar
// than the verdict's. analysis/gpumuster/checks/network judges it.
#pragma once

#include "src/locate/flow_rates.hpp"

namespace gpumuster::network {

/// Pairs each end that has not yet been fast both ways with one that has, in its own leaf if it
/// can. With `one_a_node`, no node has two ports in the round.
Round retest_ends(const Fabric& fabric, const FlowRates& flows, bool one_a_node);

/// For want of a topology, loads the few nodes that all slow flows touch, against the others.
Round retest_group(const Fabric& fabric, const FlowRates& flows, int number);

}  // namespace gpumuster::network
