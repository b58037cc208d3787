#include "src/launch/allocation.hpp"

#include <algorithm>
#include <map>
#include <sstream>

#include "src/base/errors.hpp"
#include "src/launch/binding.hpp"
#include "src/launch/host_list.hpp"

namespace gpumuster {
namespace {

std::map<std::string, int> gpus_by_node(const std::string& allocation) {
  std::map<std::string, int> gpus;
  std::istringstream groups(allocation);
  for (std::string group; groups >> group;) {
    const std::size_t sign = group.rfind('=');
    const auto count = sign == std::string::npos ? std::nullopt : count_in(group.substr(sign + 1));
    if (!count) {
      refuse("GPUMUSTER_ALLOCATION holds '{}', which is not NODES=GPUS; leave it to the job script",
             group);
    }
    for (const std::string& node : expand_host_list(group.substr(0, sign))) {
      gpus[node] = *count;
    }
  }
  return gpus;
}

}  // namespace

std::vector<NodeRow> allocated_nodes(const std::vector<Host>& hosts,
                                     const std::optional<std::string>& allocation,
                                     const std::optional<std::string>& lost) {
  const std::vector<std::string> names = node_names(hosts);
  std::map<std::string, NodeRow> rows;
  for (std::size_t rank = 0; rank < hosts.size(); ++rank) {
    // A rank that has another node's name has that node's count as well.
    const int gpus = names[rank] == hosts[rank].given_name ? hosts[rank].slurm_gpus : 0;
    rows.emplace(names[rank], NodeRow{.node = names[rank], .gpus_allocated = gpus});
  }

  std::map<std::string, int> unmet = gpus_by_node(allocation.value_or(""));
  const bool some_have_no_rank = unmet.size() > rows.size();
  for (auto& [name, row] : rows) {
    // A node that goes by its host name is most often in Slurm without the domain.
    auto given = unmet.find(name);
    given = given != unmet.end() ? given : unmet.find(name.substr(0, name.find('.')));
    if (given != unmet.end()) {
      row.gpus_allocated = given->second;
      unmet.erase(given);
    }
  }
  if (some_have_no_rank) {
    for (const auto& [name, gpus] : unmet) {
      rows[name] = {.node = name,
                    .status = Status::skipped,
                    .message = "no rank ran on it",
                    .gpus_allocated = gpus};
    }
  }
  std::istringstream entries(lost.value_or(""));
  for (std::string name, why; entries >> name && std::getline(entries >> std::ws, why, ';');) {
    NodeRow& row = rows[name];
    row = {
        .node = name, .status = Status::lost, .message = why, .gpus_allocated = row.gpus_allocated};
  }

  std::vector<NodeRow> nodes;
  nodes.reserve(rows.size());
  for (auto& [name, row] : rows) {
    nodes.push_back(std::move(row));
  }
  return nodes;
}

std::string smaller_launch_note(const std::vector<NodeRow>& nodes) {
  const int in_job = count_in(variable("SLURM_JOB_NUM_NODES").value_or("")).value_or(0);
  return in_job <= std::ssize(nodes)
             ? ""
             : fmt::format(
                   "note: this launch has ranks on {} of its Slurm job's {} nodes, and says "
                   "nothing of the rest; gpumuster.sbatch tests them all\n",
                   nodes.size(), in_job);
}

}  // namespace gpumuster
