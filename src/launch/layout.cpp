#include "src/launch/layout.hpp"

#include <map>

namespace gpumuster {

Layout Layout::of(const std::vector<std::string>& node_names) {
  Layout layout;
  std::map<std::string, int> numbers;
  for (const std::string& name : node_names) {
    const auto [entry, is_new] = numbers.emplace(name, layout.nodes());
    if (is_new) {
      layout.ranks_on.push_back(0);
      layout.first_rank_on.push_back(layout.ranks());
    }
    layout.node_of.push_back(entry->second);
    layout.local_rank.push_back(layout.ranks_on[entry->second]++);
  }
  return layout;
}

int rounds_among(int nodes) { return nodes % 2 == 0 ? nodes - 1 : nodes; }

int partner_in_round(int node, int nodes, int round) {
  // On a circle of odd length, two nodes meet when their numbers add up to twice the round. The
  // one that would meet itself gets the node that an even count leaves off the circle.
  const int circle = rounds_among(nodes);
  if (node == circle) {
    return round;
  }
  if (node == round) {
    return nodes > circle ? circle : -1;
  }
  return (2 * round - node + circle) % circle;
}

}  // namespace gpumuster
