// The nodes that a run answers for, and the GPUs that Slurm gave it on each.
//
// The job script answers for its whole job, and says so in GPUMUSTER_ALLOCATION, as
// "n[1-3]=4 n5=8". Any other launch answers for the nodes that it has ranks on, since a smaller
// step inside an allocation is an everyday thing to ask for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "src/base/variables.hpp"
#include "src/launch/launch.hpp"
#include "src/record/node_row.hpp"

namespace gpumuster {

/// A row for each of those nodes, from every rank's host. One without a rank is `skipped`,
/// unless gpumuster-job has found it dead: `lost` names those, as "n1 why; n2 why".
std::vector<NodeRow> allocated_nodes(
    const std::vector<Host>& hosts,
    const std::optional<std::string>& allocation = variable("GPUMUSTER_ALLOCATION"),
    const std::optional<std::string>& lost = variable("GPUMUSTER_LOST"));

/// A line that says so if the Slurm job has more nodes than these, or else nothing.
std::string smaller_launch_note(const std::vector<NodeRow>& nodes);

}  // namespace gpumuster
