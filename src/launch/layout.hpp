#pragma once

#include <string>
#include <vector>

namespace gpumuster {

/// How the ranks lie on the nodes, which are numbered in the order of their first ranks.
struct Layout {
  std::vector<int> node_of;
  std::vector<int> local_rank;
  std::vector<int> ranks_on;
  std::vector<int> first_rank_on;

  static Layout of(const std::vector<std::string>& node_names);

  [[nodiscard]] int ranks() const { return static_cast<int>(node_of.size()); }
  [[nodiscard]] int nodes() const { return static_cast<int>(ranks_on.size()); }
  /// Whether some node has more than one rank.
  [[nodiscard]] bool has_shared_node() const { return ranks() > nodes(); }

  static void fields(auto&& visit) {
    visit("node_of", &Layout::node_of);
    visit("local_rank", &Layout::local_rank);
    visit("ranks_on", &Layout::ranks_on);
    visit("first_rank_on", &Layout::first_rank_on);
  }
};

/// The node that `node` meets in that round of a round-robin tournament, or -1 if it sits out.
/// The pairs of a round are disjoint, and none comes twice in `rounds_among(nodes)` rounds.
int partner_in_round(int node, int nodes, int round);
int rounds_among(int nodes);

}  // namespace gpumuster
