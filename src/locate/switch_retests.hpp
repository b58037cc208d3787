#pragma once

#include "src/locate/flow_rates.hpp"

namespace gpumuster::network {

/// Loads the switches of that level whose uplinks have been slowest, against fast siblings.
Round retest_switches(const Fabric& fabric, const FlowRates& flows, int level, int number);

}  // namespace gpumuster::network
