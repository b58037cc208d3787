// The rounds of a network test, in order: each port alone, a node's ports at once, retests of slow
// ports with good partners, all uplinks of each level, and retests of slow switches. Their number
// follows the rails and the levels, and not the nodes. The pairs of a round are disjoint.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "src/locate/flow_rates.hpp"

namespace gpumuster::network {

struct Step {
  /// As "bandwidth round 1" or "across retest 2".
  std::string name;
  bool is_retest = false;
  /// From what the earlier steps have shown. It may be empty.
  std::function<Round(const FlowRates&)> round;
  bool loads_uplinks = false;
};

/// `inside_rounds` is how many partners each end is to meet in its leaf. `seeks_groups` matters
/// only without topology. The steps keep a reference to the fabric.
std::vector<Step> schedule_for(const Fabric& fabric, int inside_rounds, bool seeks_groups = true);

/// What the record's present results say of that fabric's ends.
FlowRates flow_rates_in(const Record& record, const Fabric& fabric);

}  // namespace gpumuster::network
