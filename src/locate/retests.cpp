#include "src/locate/retests.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

namespace gpumuster::network {
namespace {

class EndRetest {
 public:
  EndRetest(const Fabric& fabric, const FlowRates& flows, bool one_a_node)
      : fabric_(fabric),
        best_(fabric, flows),
        one_a_node_(one_a_node),
        rails_(ends_by_rail(fabric)),
        partners_(fabric.ends.size()),
        retests_(fabric.ends.size()),
        is_taken_(fabric.ends.size()),
        is_busy_(fabric.nodes.size()),
        crossing_(fabric.rails.size()) {
    for (const FlowRate& flow : flows) {
      partners_[flow.to].insert(flow.from);
      if (flow.is_retest) {
        // One with a partner in doubt proves less.
        retests_[flow.to] += best_.is_good(flow.from) ? 2 : 1;
      }
    }
  }

  Round round() {
    constexpr int two_with_good_partners = 4;
    Ends suspects;
    for (int end = 0; end < std::ssize(fabric_.ends); ++end) {
      if (!best_.is_good(end) && retests_[end] < two_with_good_partners) {
        suspects.push_back(end);
      }
    }
    std::ranges::stable_sort(suspects, {}, [&](int end) { return retests_[end]; });
    // A node with a suspect is kept for that, and lends no partner if another can.
    std::vector<bool> has_suspect(fabric_.nodes.size());
    for (const int end : suspects) {
      has_suspect[fabric_.ends[end].node] = true;
    }
    for (const bool wants_good : {true, false}) {
      for (const int end : suspects) {
        if (is_free(end)) {
          find_partner(end, wants_good, has_suspect);
        }
      }
    }
    return round_;
  }

 private:
  [[nodiscard]] bool is_free(int end) const {
    return !is_taken_[end] && !(one_a_node_ && is_busy_[fabric_.ends[end].node]);
  }

  [[nodiscard]] bool are_far(int end, int other) const {
    return fabric_.depth() > 0 &&
           fabric_.switches_of(end).back() != fabric_.switches_of(other).back();
  }

  /// Whether a flow between them could share an uplink with one that the round has already.
  /// Without topology that is any that starts or ends among the nodes near them.
  [[nodiscard]] bool could_crowd(int end, int other) const {
    const auto [low, high] = std::minmax(fabric_.ends[end].node, fabric_.ends[other].node);
    return std::ranges::any_of(crossing_[fabric_.ends[end].rail], [&](const Pair& pair) {
      if (fabric_.depth() == 0) {
        const auto [from, to] =
            std::minmax(fabric_.ends[pair.first].node, fabric_.ends[pair.second].node);
        return from <= high + 1 && low <= to + 1;
      }
      return are_far(end, other) && !(are_far(end, pair.first) && are_far(end, pair.second) &&
                                      are_far(other, pair.first) && are_far(other, pair.second));
    });
  }

  void find_partner(int end, bool wants_good, const std::vector<bool>& has_suspect) {
    const int rail = fabric_.ends[end].rail;
    std::vector<std::tuple<bool, bool, bool, int, int>> by_cost;
    for (const int other : rails_[rail]) {
      if (other != end && is_free(other) && best_.is_good(other) == wants_good) {
        by_cost.emplace_back(are_far(end, other), partners_[end].contains(other),
                             has_suspect[fabric_.ends[other].node], std::abs(other - end), other);
      }
    }
    // A bounded search, since most of a large fleet can be suspect at once.
    const auto last = by_cost.begin() + std::min<std::ptrdiff_t>(std::ssize(by_cost), 64);
    std::ranges::partial_sort(by_cost, last);
    const auto found = std::find_if(by_cost.begin(), last, [&](const auto& cost) {
      return !could_crowd(end, std::get<4>(cost));
    });
    if (found == last) {
      return;
    }
    const Pair& pair = round_.emplace_back(Pair{end, std::get<4>(*found)});
    if (fabric_.depth() == 0 || are_far(pair.first, pair.second)) {
      crossing_[rail].push_back(pair);
    }
    for (const int each : {pair.first, pair.second}) {
      is_taken_[each] = true;
      is_busy_[fabric_.ends[each].node] = true;
    }
  }

  const Fabric& fabric_;
  BestRates best_;
  bool one_a_node_;
  std::vector<Ends> rails_;
  std::vector<std::set<int>> partners_;
  std::vector<int> retests_;
  std::vector<bool> is_taken_;
  std::vector<bool> is_busy_;
  /// For each rail, the pairs that leave their leaves, or might.
  std::vector<Round> crossing_;
  Round round_;
};

/// A node's part in the rounds that loaded the uplinks.
struct Meetings {
  /// The round, the rail and the partner.
  using Meeting = std::tuple<int, int, int>;

  /// By how much each fell short, in its slower direction.
  std::map<Meeting, double> slow;
  int fast_retests = 0;

  void add_slow(const Meeting& meeting, double shortfall) {
    slow[meeting] = std::max(slow[meeting], shortfall);
  }

  /// A fast retest speaks for it, where its partner has had none.
  [[nodiscard]] double doubt() const {
    double total = 0;
    for (const auto& [meeting, shortfall] : slow) {
      total += shortfall;
    }
    return total / (1 + fast_retests);
  }
};

/// Takes the node that is most in doubt, and then the same from the pairs that are left.
std::set<int> nodes_in_doubt(std::vector<Meetings> nodes) {
  std::set<int> all;
  std::set<int> repeatedly_slow;
  for (auto most = std::ranges::max_element(nodes, {}, &Meetings::doubt); !most->slow.empty();
       most = std::ranges::max_element(nodes, {}, &Meetings::doubt)) {
    const int node = static_cast<int>(most - nodes.begin());
    all.insert(node);
    if (most->slow.size() > 1) {
      repeatedly_slow.insert(node);
    }
    for (const auto& [meeting, shortfall] : std::exchange(most->slow, {})) {
      const auto [round, rail, other] = meeting;
      nodes[other].slow.erase({round, rail, node});
    }
  }
  // Pairs that were disturbed once must not make a small group look like half of the tree.
  return 2 * all.size() < nodes.size() ? all : repeatedly_slow;
}

}  // namespace

Round retest_ends(const Fabric& fabric, const FlowRates& flows, bool one_a_node) {
  return EndRetest(fabric, flows, one_a_node).round();
}

Round retest_group(const Fabric& fabric, const FlowRates& flows, int number) {
  const BestRates best(fabric, flows);
  const auto counts = [&](const FlowRate& flow) {
    return flow.is_across && best.is_good(flow.from) && best.is_good(flow.to);
  };
  std::vector<double> shares;
  for (const FlowRate& flow : flows) {
    if (counts(flow) && !flow.is_retest) {
      shares.push_back(flow.rate / best.offered(flow));
    }
  }
  const double bar = suspect_share(fabric, true) * upper_quartile(shares);
  std::vector<Meetings> nodes(fabric.nodes.size());
  for (const FlowRate& flow : flows) {
    const End& from = fabric.ends[flow.from];
    const End& to = fabric.ends[flow.to];
    if (counts(flow) && flow.rate < bar * best.offered(flow)) {
      const double shortfall = 1 - flow.rate / (bar * best.offered(flow));
      nodes[from.node].add_slow({flow.round, to.rail, to.node}, shortfall);
      nodes[to.node].add_slow({flow.round, to.rail, from.node}, shortfall);
    } else if (counts(flow) && flow.is_retest) {
      ++nodes[to.node].fast_retests;
    }
  }
  const std::set<int> group = nodes_in_doubt(std::move(nodes));
  Round round;
  for (const Ends& rail : ends_by_rail(fabric, dead_ends(fabric, flows))) {
    Ends doubted;
    Ends good;
    for (const int end : rail) {
      (group.contains(fabric.ends[end].node) ? doubted : good).push_back(end);
    }
    // Where half of the nodes share it, it is how the tree is built.
    if (doubted.size() > 1 && doubted.size() < good.size()) {
      pair_sides(doubted, scattered(good, -2 - number), round);
    }
  }
  return round;
}

}  // namespace gpumuster::network
