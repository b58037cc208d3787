#include "src/job/set_up_faults.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "src/health/observed.hpp"
#include "src/output/terminal.hpp"
#include "src/record/team_faults.hpp"
#include "src/rules/rules.hpp"

namespace gpumuster {
namespace {

bool is_excused(const RankRow& rank) {
  return rank.status == Status::skipped &&
         rule_for_cuda_error(rank.cuda_error).set_up != SetUpFault::never;
}

std::set<std::string> nodes_that_start(const Record& record) {
  std::set<std::string> nodes;
  for (const RankRow& rank : record.ranks) {
    // A GPU that computes wrongly has started, too.
    if (!rank.gpu_uuid.empty() && rank.status != Status::skipped && rank.status < Status::failed) {
      nodes.insert(rank.node);
    }
  }
  return nodes;
}

}  // namespace

void excuse_set_up_faults(Record& record) {
  if (std::ranges::count(record.ranks, Status::failed, &RankRow::status) == 0) {
    return;
  }
  const std::set<std::string> starting = nodes_that_start(record);
  const auto is_of_set_up = [&](const auto& row, const std::string& node) {
    if (row.status != Status::failed) {
      return false;
    }
    return blames_set_up(rule_for_cuda_error(row.cuda_error).set_up,
                         starting.size() > starting.count(node));
  };

  std::set<int> excused;
  std::map<std::string, Outcome> blind_nodes;
  for (RankRow& rank : record.ranks) {
    if (is_of_set_up(rank, rank.node)) {
      rank.status = Status::skipped;
      excused.insert(rank.rank);
      if (rank.gpu_uuid.empty()) {
        blind_nodes.emplace(rank.node, outcome_of(rank));
      }
    }
  }
  if (excused.empty()) {
    return;
  }
  // Such a node has not lost the GPUs that it did not show.
  for (NodeRow& node : record.nodes) {
    if (blind_nodes.contains(node.node) && is_finding(node.status)) {
      enter_outcome(blind_nodes.at(node.node), node);
    }
  }
  std::vector<std::size_t> excused_rows;
  for (const auto& [number, row] : record.findings) {
    if (row.team >= 0 || !excused.contains(row.rank)) {
      continue;
    }
    if (is_of_set_up(row, record.ranks.at(row.rank).node)) {
      excused_rows.push_back(number);
    } else {
      // The excused error had hidden this.
      record.blame(row.rank, outcome_of(row), title_of(record.cases.at(row.case_row)));
    }
  }
  for (const std::size_t number : excused_rows) {
    record.excuse(number);
  }
}

std::string set_up_fault_in(const Record& record) {
  if (const auto faults = team_faults_in(record);
      !faults.empty() && !record.has_fault() && !has_failing_observation(record)) {
    return fmt::format(
        "{}. No group of GPUs could do that work, so no hardware is blamed; NCCL_DEBUG=INFO shows "
        "more",
        team_fault_text(record, *faults.front().row));
  }
  const auto first = std::ranges::find_if(record.ranks, is_excused);
  return first == record.ranks.end() ? ""
                                     : fmt::format("{}: {}. No hardware is blamed for that",
                                                   describe(*first), first->message);
}

bool is_stopped_by_set_up(const Record& record) {
  return !record.has_fault() && nodes_that_start(record).empty() &&
         !set_up_fault_in(record).empty();
}

}  // namespace gpumuster
