#include "src/locate/schedule.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "src/launch/layout.hpp"
#include "src/locate/retests.hpp"
#include "src/locate/switch_retests.hpp"

namespace gpumuster::network {
namespace {

constexpr const char* across = "across";

void add_inside(const Fabric& fabric, int rounds, std::vector<Step>& steps) {
  const int nodes = static_cast<int>(fabric.nodes.size());
  // Among four, two slow ones can make every pair of a round slow.
  rounds = std::min(nodes <= 4 ? 3 : rounds, rounds_among(nodes));
  // First each adapter by itself. In later rounds a node drives all of them at once.
  for (int step = 0; step < fabric.turns() + rounds - 1; ++step) {
    const auto round = [&fabric, step](const FlowRates& /*flows*/) {
      const int number = std::max(step - fabric.turns() + 1, 0);
      Round pairs;
      for (const Ends& rail : ends_by_rail(fabric)) {
        const int turn = fabric.rails[fabric.ends[rail.front()].rail].turn;
        if (number > 0 || turn == step) {
          // Each rail has other partners, so that a sick node spoils few of any one's ports.
          // Without topology only neighbours are likely to share a leaf.
          pair_inside(fabric, rail, number + (fabric.depth() > 0 ? turn : 0), pairs);
        }
      }
      return pairs;
    };
    steps.push_back({fmt::format("bandwidth round {}", step + 1), false, round});
  }
  for (int number = 0; number < 4; ++number) {
    // The last two let a node with many suspect ports finish.
    steps.push_back({fmt::format("bandwidth retest {}", number + 1), true,
                     [&fabric, number](const FlowRates& flows) {
                       return retest_ends(fabric, flows, number < 2);
                     }});
  }
}

void add_level(const Fabric& fabric, int level, std::vector<Step>& steps) {
  int rounds = 0;
  for (const Ends& rail : ends_by_rail(fabric)) {
    for (const Siblings& siblings : branches_at(fabric, rail, level)) {
      rounds = std::max(rounds, rounds_across(siblings));
    }
  }
  const int height = fabric.depth() - level;
  const std::string name =
      fmt::format("{} {}", across, height == 1 ? "leaves" : fmt::format("level {}", height));
  for (int number = 0; number < rounds; ++number) {
    const auto round = [&fabric, level, number](const FlowRates& flows) {
      Round pairs;
      for (const Ends& rail : ends_by_rail(fabric, dead_ends(fabric, flows))) {
        for (const Siblings& siblings : branches_at(fabric, rail, level)) {
          pair_across(siblings, number, pairs);
        }
      }
      return pairs;
    };
    steps.push_back({fmt::format("{} round {}", name, number + 1), false, round, true});
  }
  for (int number = 0; rounds > 0 && number < 2; ++number) {
    steps.push_back({fmt::format("{} retest {}", name, number + 1), true,
                     [&fabric, level, number](const FlowRates& flows) {
                       return retest_switches(fabric, flows, level, number);
                     },
                     true});
  }
}

void add_halves(const Fabric& fabric, std::vector<Step>& steps) {
  for (int number = 0; number < 3; ++number) {
    const auto round = [&fabric, number](const FlowRates& flows) {
      Round pairs;
      for (const Ends& rail : ends_by_rail(fabric, dead_ends(fabric, flows))) {
        pair_halves(rail, number, pairs);
      }
      return pairs;
    };
    steps.push_back({fmt::format("{} halves round {}", across, number + 1), false, round, true});
  }
  for (int number = 0; number < 4; ++number) {
    steps.push_back(
        {fmt::format("{} halves retest {}", across, number + 1), true,
         [&fabric, number](const FlowRates& flows) { return retest_group(fabric, flows, number); },
         true});
  }
}

}  // namespace

std::vector<Step> schedule_for(const Fabric& fabric, int inside_rounds, bool seeks_groups) {
  std::vector<Step> steps;
  if (fabric.ends.size() < 2) {
    return steps;
  }
  add_inside(fabric, inside_rounds, steps);
  for (int level = fabric.depth() - 1; level >= 0; --level) {
    add_level(fabric, level, steps);
  }
  // A group is two nodes or more, and fewer than the rest.
  if (seeks_groups && fabric.depth() == 0 && fabric.nodes.size() > 4) {
    add_halves(fabric, steps);
  }
  return steps;
}

FlowRates flow_rates_in(const Record& record, const Fabric& fabric) {
  std::vector<int> end_of(record.components.rows().size(), -1);
  for (int end = 0; end < std::ssize(fabric.ends); ++end) {
    if (const int number = record.components.find(fabric.component_of(end)); number >= 0) {
      end_of[number] = end;
    }
  }
  FlowRates flows;
  for (const BriefResult& row : record.present_results()) {
    const CaseRow& measured = record.cases[row.case_row];
    const bool has_rate = row.status == Status::ok && row.answer > 0;
    if (measured.is_of_network_link() && row.peer >= 0 && end_of[row.component] >= 0 &&
        end_of[row.peer] >= 0 && (has_rate || row.answer == 0)) {
      flows.push_back({end_of[row.peer], end_of[row.component], row.case_row,
                       has_rate ? static_cast<double>(measured.bytes) / row.median : 0,
                       measured.loads_uplinks != 0, row.attempt > 1});
    }
  }
  return flows;
}

}  // namespace gpumuster::network
