#include "src/locate/narrowing.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace gpumuster {
namespace {

constexpr int splits = 3;

/// Two halves of equal size, which overlap where they must. The first quarter goes with each of the
/// others in turn, so any two units are together in one of the three splits.
std::array<std::vector<int>, 2> halves_of(const std::vector<int>& group, int split) {
  std::array<std::vector<int>, 2> halves;
  for (std::size_t index = 0; index < group.size(); ++index) {
    const auto quarter = static_cast<int>(4 * index / group.size());
    halves.at(quarter == 0 || quarter == split + 1 ? 0 : 1).push_back(group[index]);
  }
  auto& [larger, smaller] = halves;
  if (larger.size() < smaller.size()) {
    std::swap(larger, smaller);
  }
  smaller.insert(smaller.end(), larger.end() - std::ssize(larger) + std::ssize(smaller),
                 larger.end());
  std::ranges::sort(smaller);
  return halves;
}

}  // namespace

Narrowing::Group Narrowing::Pool::all() const {
  Group group(units.size());
  std::iota(group.begin(), group.end(), 0);
  return group;
}

Team Narrowing::Pool::team(const Group& group) const {
  Team ranks;
  for (const int unit : group) {
    ranks.insert(ranks.end(), units[unit].begin(), units[unit].end());
  }
  std::ranges::sort(ranks);
  return ranks;
}

Narrowing::Narrowing(std::vector<GpuPlace> places, const std::vector<Trial>& first,
                     double slow_share)
    : places_(std::move(places)),
      slow_share_(slow_share),
      seeks_faults_(std::ranges::any_of(first, &Trial::is_faulty)) {
  for (const Trial& trial : first) {
    Pool& pool = pools_.emplace_back();
    pool.spans_nodes = std::ranges::any_of(
        trial.team, [&](int rank) { return places_[rank].node != places_[trial.team[0]].node; });
    // By address inside a node, so that like nodes are halved alike.
    std::map<std::tuple<int, std::string, int>, Team> units;
    for (const int rank : trial.team) {
      const GpuPlace& place = places_[rank];
      units[pool.spans_nodes ? std::tuple(place.node, std::string(), 0)
                             : std::tuple(0, place.pci_address, rank)]
          .push_back(rank);
    }
    for (const auto& [key, ranks] : units) {
      for (const int rank : ranks) {
        unit_of_[rank] = {static_cast<int>(pools_.size()) - 1, static_cast<int>(pool.units.size())};
      }
      pool.units.push_back(ranks);
    }
    // Overlapping halves take two rounds for a split.
    const auto levels = static_cast<int>(std::bit_width(pool.units.size()));
    rounds_left_ = std::max(rounds_left_, 2 * splits * levels + 6);
    add(trial);
  }
  if (!seeks_faults_ && std::isnan(slow_share)) {
    rounds_left_ = 0;
  }
  assess();
}

/// Inside a node, the same GPUs of another node. Across nodes, as many ranks on as many nodes of
/// the same pool, since one rail may be built slower than another.
std::string Narrowing::likeness_of(const Team& team, int pool) const {
  std::set<int> nodes;
  std::set<std::string> kinds;
  for (const int rank : team) {
    nodes.insert(places_[rank].node);
    kinds.insert(places_[rank].model + (pools_[pool].spans_nodes ? "" : places_[rank].pci_address));
  }
  const bool is_part = pools_[pool].spans_nodes && nodes.size() < pools_[pool].units.size();
  return fmt::format("{} {} {} {}", is_part ? pool : -1, nodes.size(), team.size(), kinds);
}

void Narrowing::add(const Trial& trial) {
  Known& known = known_[trial.team];
  if (known.tries++ == 0) {
    std::set<int> units;
    for (const int rank : trial.team) {
      units.insert(unit_of_.at(rank).second);
    }
    known.pool = unit_of_.at(trial.team.at(0)).first;
    known.group.assign(units.begin(), units.end());
    known.likeness = likeness_of(trial.team, known.pool);
  }
  known.is_faulty |= trial.is_faulty;
  known.seconds = std::fmin(known.seconds, trial.seconds);
}

void Narrowing::assess() {
  std::map<std::string, std::vector<double>> times;
  for (const auto& [team, known] : known_) {
    if (known.seconds > 0) {
      times[known.likeness].push_back(known.seconds);
    }
  }
  for (auto& [likeness, like] : times) {
    std::ranges::sort(like);
  }
  cleared_.assign(pools_.size(), {});
  for (auto& [team, known] : known_) {
    const std::vector<double>& like = times[known.likeness];
    const bool has_time = known.seconds > 0 && (seeks_faults_ || like.size() > 1);
    // The faster are the healthy ones, so the standard is the lower quartile.
    known.is_bad =
        known.is_faulty || (!seeks_faults_ && has_time &&
                            known.seconds >= (1 + slow_share_) * like[(like.size() - 1) / 4]);
    known.is_good = has_time && !known.is_bad;
    if (known.is_good) {
      cleared_[known.pool].insert(known.group.begin(), known.group.end());
    }
  }
}

const Narrowing::Known* Narrowing::find(int pool, const Group& group) const {
  const auto found = known_.find(pools_[pool].team(group));
  return found == known_.end() ? nullptr : &found->second;
}

void Narrowing::ask(const Team& team) {
  if (std::ranges::none_of(team, [&](int rank) { return busy_.contains(rank); })) {
    round_.push_back(team);
    busy_.insert(team.begin(), team.end());
  }
}

/// The same GPUs of the fastest like node, or none.
Team Narrowing::control_for(int pool, const Team& team) const {
  const Known& own = *find(pool, pools_[pool].all());
  const Known* best = nullptr;
  for (int other = 0; other < std::ssize(pools_); ++other) {
    const Known* whole = find(other, pools_[other].all());
    if (whole->is_good && whole->likeness == own.likeness &&
        (best == nullptr || whole->seconds < best->seconds)) {
      best = whole;
    }
  }
  Group group;
  for (const int rank : team) {
    group.push_back(unit_of_.at(rank).second);
  }
  return best == nullptr ? Team() : pools_[best->pool].team(group);
}

bool Narrowing::has_tried(int pool, const Group& group, int times) {
  const Team team = pools_[pool].team(group);
  const auto found = known_.find(team);
  bool has_all = found != known_.end() && found->second.tries >= times;
  if (!has_all) {
    ask(team);
  }
  // Two GPUs of a node may be slower than two others by design.
  if (!seeks_faults_ && !pools_[pool].spans_nodes) {
    if (const Team control = control_for(pool, team);
        !control.empty() && !known_.contains(control)) {
      ask(control);
      has_all = false;
    }
  }
  return has_all;
}

void Narrowing::swap_partners(int pool, int unit) {
  if (cleared_[pool].contains(unit)) {
    return;
  }
  // The nearest first, which is likeliest to be under the same switch.
  Group partners(cleared_[pool].begin(), cleared_[pool].end());
  std::ranges::stable_sort(partners, {}, [&](int other) { return std::abs(other - unit); });
  const auto with = [&](int other) { return Group{std::min(unit, other), std::max(unit, other)}; };
  constexpr int enough = 2;
  if (std::ranges::count_if(
          partners, [&](int other) { return find(pool, with(other)) != nullptr; }) >= enough) {
    return;
  }
  for (const int other : partners) {
    if (find(pool, with(other)) == nullptr && !busy_.contains(pools_[pool].units[other][0])) {
      has_tried(pool, with(other));
      return;
    }
  }
}

void Narrowing::explore(int pool, const Group& bad) {
  if (bad.size() <= 2) {
    for (const int unit : bad) {
      swap_partners(pool, unit);
    }
    // Where only the two together are bad, once may be chance.
    if (std::ranges::all_of(bad, [&](int unit) { return cleared_[pool].contains(unit); })) {
      has_tried(pool, bad, 2);
    }
    return;
  }
  for (int split = 0; split < splits; ++split) {
    const auto halves = halves_of(bad, split);
    const bool has_first = has_tried(pool, halves[0]);
    if (!has_tried(pool, halves[1]) || !has_first) {
      return;
    }
    bool is_found = false;
    for (const Group& half : halves) {
      // Overlapping halves may both hold the one cause. The second waits until that is ruled out.
      const bool overlaps = is_found && 2 * half.size() > bad.size() && !round_.empty();
      if (find(pool, half)->is_bad && !overlaps) {
        explore(pool, half);
        is_found = true;
      }
    }
    // The last pairs tell nothing apart until some team has been good.
    if (is_found && (bad.size() > 4 || !cleared_[pool].empty())) {
      return;
    }
  }
}

/// A team that has no like cannot be seen to be slow. Its neighbouring nodes, two by two, can.
void Narrowing::survey(int pool) {
  const int count = static_cast<int>(pools_[pool].units.size());
  std::vector<Group> pairs;
  bool has_all = true;
  for (int unit = 0; unit < count; ++unit) {
    const int next = (unit + 1) % count;
    pairs.push_back({std::min(unit, next), std::max(unit, next)});
    has_all &= has_tried(pool, pairs.back());
  }
  for (const Group& pair : pairs) {
    if (has_all && find(pool, pair)->is_bad) {
      explore(pool, pair);
    }
  }
}

std::vector<Team> Narrowing::next_round() {
  assess();
  round_.clear();
  busy_.clear();
  for (int pool = 0; pool < std::ssize(pools_) && rounds_left_ > 0; ++pool) {
    const Group all = pools_[pool].all();
    const Known& whole = *find(pool, all);
    if (whole.is_bad && (seeks_faults_ || has_tried(pool, all, 2))) {
      explore(pool, all);
    } else if (!seeks_faults_ && pools_.size() == 1 && pools_[pool].spans_nodes && all.size() > 2) {
      survey(pool);
    }
  }
  --rounds_left_;
  return round_;
}

std::set<int> Narrowing::accused() const {
  std::vector<const Known*> faulty;
  std::set<std::pair<int, int>> culprits;
  for (const auto& [team, known] : known_) {
    if (known.is_faulty) {
      faulty.push_back(&known);
      Group open;
      std::ranges::set_difference(known.group, cleared_[known.pool], std::back_inserter(open));
      if (open.size() == 1) {
        culprits.emplace(known.pool, open[0]);
      }
    }
  }
  std::set<int> ranks;
  for (const Known* known : faulty) {
    Group named;
    std::ranges::copy_if(known->group, std::back_inserter(named),
                         [&](int unit) { return culprits.contains({known->pool, unit}); });
    const auto is_inside = [&](const Known* other) {
      return other != known && other->pool == known->pool &&
             std::ranges::includes(known->group, other->group);
    };
    if (!named.empty() || std::ranges::none_of(faulty, is_inside)) {
      const Team team = pools_[known->pool].team(named.empty() ? known->group : named);
      ranks.insert(team.begin(), team.end());
    }
  }
  return ranks;
}

}  // namespace gpumuster
