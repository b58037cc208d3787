// Chooses the teams that tell which part of a slow or faulty team is the cause. The verdict reads
// the answer off their results; analysis/gpumuster/checks/gpu_links has that side.
//
// A bad team is halved until two GPUs or nodes are left, and mixed anew if both halves are good.
// Then each of the last two meets partners that are known to be good.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "src/base/status.hpp"

namespace gpumuster {

/// Ranks, ascending.
using Team = std::vector<int>;

struct Trial {
  Team team;
  bool is_faulty = false;
  /// The slowest member's.
  double seconds = missing;
};

/// Where a rank's GPU is.
struct GpuPlace {
  int node = 0;
  std::string model;
  std::string pci_address;

  static void fields(auto&& visit) {
    visit("node", &GpuPlace::node);
    visit("model", &GpuPlace::model);
    visit("pci_address", &GpuPlace::pci_address);
  }
};

/// A bad team is halved until two of its units are left: GPUs inside a node, and else nodes. Where
/// both halves are good, their quarters change sides. Each of the last two then meets partners that
/// are known to be good. That takes a number of rounds that grows with the logarithm of the units.
class Narrowing {
 public:
  /// `first` are disjoint teams that did the same work. If one is faulty, it looks for faults.
  /// Else it looks for teams that take longer than their like by `slow_share`, unless that is
  /// `missing`.
  Narrowing(std::vector<GpuPlace> places, const std::vector<Trial>& first, double slow_share);

  /// Disjoint teams to try next. None when all is known, or the rounds are used up.
  std::vector<Team> next_round();
  void add(const Trial& trial);

  /// The fewest ranks that are known to hold every fault.
  [[nodiscard]] std::set<int> accused() const;

 private:
  /// Numbers of a pool's units, ascending.
  using Group = std::vector<int>;

  /// One of the first teams.
  struct Pool {
    std::vector<Team> units;
    bool spans_nodes = false;

    [[nodiscard]] Group all() const;
    [[nodiscard]] Team team(const Group& group) const;
  };

  struct Known {
    int pool = 0;
    Group group;
    int tries = 0;
    bool is_faulty = false;
    double seconds = missing;
    std::string likeness;
    // As the last assessment left them. A time with no like is neither.
    bool is_bad = false;
    bool is_good = false;
  };

  [[nodiscard]] std::string likeness_of(const Team& team, int pool) const;
  void assess();
  [[nodiscard]] const Known* find(int pool, const Group& group) const;
  /// Whether the group has been tried that often. If not, it is asked for.
  bool has_tried(int pool, const Group& group, int times = 1);
  void ask(const Team& team);
  void explore(int pool, const Group& bad);
  void swap_partners(int pool, int unit);
  void survey(int pool);
  [[nodiscard]] Team control_for(int pool, const Team& team) const;

  std::vector<GpuPlace> places_;
  double slow_share_;
  bool seeks_faults_;
  std::vector<Pool> pools_;
  /// For each rank that is in a pool, that and its unit.
  std::map<int, std::pair<int, int>> unit_of_;
  std::map<Team, Known> known_;
  /// For each pool, the units that have been in a good team.
  std::vector<std::set<int>> cleared_;
  int rounds_left_ = 0;
  std::vector<Team> round_;
  std::set<int> busy_;
};

}  // namespace gpumuster
