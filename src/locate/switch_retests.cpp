#include "src/locate/switch_retests.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "src/rules/rules.hpp"

namespace gpumuster::network {
namespace {

/// What a switch's uplinks did in a round, on one rail and in one direction.
struct Load {
  double carried = 0;
  double offered = 0;

  [[nodiscard]] double share() const { return offered > 0 ? carried / offered : 0; }
};

/// For each, its switch, and the most that it was offered and has carried.
using Uplinks = std::vector<std::pair<std::string, Load>>;

/// By the rate that their rail trains to.
std::map<double, Uplinks> best_loads(const Fabric& fabric, const FlowRates& flows, int level) {
  const BestRates best(fabric, flows);
  std::map<std::tuple<std::string, int, bool>, std::map<int, Load>> loads;
  for (const FlowRate& flow : flows) {
    const auto& from = fabric.switches_of(flow.from);
    const auto& to = fabric.switches_of(flow.to);
    if (flow.is_across && std::ranges::mismatch(from, to).in1 - from.begin() == level) {
      for (const bool is_up : {true, false}) {
        Load& load =
            loads[{(is_up ? from : to)[level], fabric.ends[flow.to].rail, is_up}][flow.round];
        load.carried += flow.rate;
        load.offered += best.offered(flow);
      }
    }
  }
  std::map<double, Uplinks> by_rate;
  for (const auto& [uplink, rounds] : loads) {
    Load most;
    for (const auto& [round, load] : rounds) {
      most = {std::max(most.carried, load.carried), std::max(most.offered, load.offered)};
    }
    const auto& [name, rail, is_up] = uplink;
    by_rate[std::fmax(fabric.rails[rail].rate, 0)].emplace_back(name, most);
  }
  return by_rate;
}

/// What it reached of its like, by its share or by its bytes, whichever is more.
double part_of_like(const Load& own, const Uplinks& like) {
  const double margin = 1 + rules().fabric.at("uplink").warn;
  std::vector<double> shares;
  std::vector<double> near_shares;
  std::vector<double> carried;
  for (const auto& [name, load] : like) {
    // Those that were offered no more than it carried say nothing about it.
    if (load.offered >= margin * own.carried) {
      shares.push_back(load.share());
      carried.push_back(load.carried);
      if (load.offered <= margin * own.offered) {
        near_shares.push_back(load.share());
      }
    }
  }
  return std::fmax(own.share() / std::max(upper_quartile(shares), upper_quartile(near_shares)),
                   own.carried / upper_quartile(carried));
}

/// The switches of that level that have had no load yet, or have an uplink that carried both less
/// and a lower share of its load than its like, with the part of theirs that it reached. By its
/// share alone, every full switch of an oversubscribed tree would be suspect.
std::map<std::string, double> suspect_switches(const Fabric& fabric, const FlowRates& flows,
                                               int level) {
  const double bar = suspect_share(fabric, true);
  std::map<std::string, double> reached;
  for (const auto& [rate, like] : best_loads(fabric, flows, level)) {
    for (const auto& [name, own] : like) {
      double& lowest = reached.emplace(name, 1).first->second;
      if (own.share() < bar) {
        lowest = std::fmin(lowest, part_of_like(own, like));
      }
    }
  }
  if (!reached.empty()) {
    for (const FabricNode& node : fabric.nodes) {
      reached.emplace(node.switches[level], 0);
    }
  }
  std::erase_if(reached, [&](const auto& each) { return each.second >= bar; });
  return reached;
}

/// One end of each branch in turn, so that any first few of them load no branch heavily.
Ends interleaved(const Siblings& branches) {
  Ends ends;
  for (std::size_t place = 0, before = 1; before != ends.size(); ++place) {
    before = ends.size();
    for (const Branch& branch : branches) {
      if (place < branch.ends.size()) {
        ends.push_back(branch.ends[place]);
      }
    }
  }
  return ends;
}

/// The first of `doubted`, and as many more as leave half of the `good` ends idle. Partners that
/// are saturated themselves prove nothing.
void pair_with_room(const Siblings& doubted, const Ends& good, Round& round) {
  Ends loaded;
  for (const Branch& branch : doubted) {
    if (loaded.empty() || 2 * (loaded.size() + branch.ends.size()) <= good.size()) {
      loaded.insert(loaded.end(), branch.ends.begin(), branch.ends.end());
    }
  }
  pair_sides(loaded, good, round);
}

}  // namespace

Round retest_switches(const Fabric& fabric, const FlowRates& flows, int level, int number) {
  const auto suspects = suspect_switches(fabric, flows, level);
  const BestRates best(fabric, flows);
  Round round;
  // On every rail, since the rails of a node may share their leaf.
  for (const Ends& rail : ends_by_rail(fabric, dead_ends(fabric, flows))) {
    for (Siblings& siblings : branches_at(fabric, rail, level)) {
      if (number % 2 == 1) {
        std::ranges::reverse(siblings);
      }
      Siblings doubted;
      Siblings good;
      for (const Branch& branch : siblings) {
        (suspects.contains(branch.name) ? doubted : good).push_back(branch);
      }
      if (good.empty()) {
        pair_across(siblings, rounds_across(siblings) + number, round);
      } else {
        std::ranges::stable_sort(doubted, {}, [&](auto& each) { return suspects.at(each.name); });
        // A slow port among the partners would lighten the load.
        Ends partners = interleaved(good);
        std::ranges::stable_partition(partners, [&](int end) { return best.is_good(end); });
        pair_with_room(doubted, partners, round);
      }
    }
  }
  return round;
}

}  // namespace gpumuster::network
