#include "src/network/rounds.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>

#include "src/launch/layout.hpp"

namespace gpumuster::network {
namespace {

/// Gives the one that is left over, if any.
Ends pair_neighbours(const Ends& ends, Round& round) {
  for (std::size_t place = 0; place + 1 < ends.size(); place += 2) {
    round.push_back({ends[place], ends[place + 1]});
  }
  return ends.size() % 2 == 0 ? Ends() : Ends{ends.back()};
}

/// Each meets the one whose place differs in the bits of a mask. Gives the one left over, if any.
Ends pair_by_mask(const Ends& ends, int number, Round& round) {
  const std::size_t masks = std::max<std::size_t>(std::bit_ceil(ends.size()) - 1, 1);
  Ends rest;
  for (std::size_t place = 0; place < ends.size(); ++place) {
    const std::size_t other = place ^ (1 + number % masks);
    if (other >= ends.size()) {
      rest.push_back(ends[place]);
    } else if (place < other) {
      round.push_back({ends[place], ends[other]});
    }
  }
  return pair_neighbours(rest, round);
}

void append(Ends& to, const Ends& more) { to.insert(to.end(), more.begin(), more.end()); }

}  // namespace

std::vector<Ends> ends_by_rail(const Fabric& fabric, const std::vector<bool>& left_out) {
  std::vector<Ends> rails(fabric.rails.size());
  for (int end = 0; end < std::ssize(fabric.ends); ++end) {
    if (left_out.empty() || !left_out[end]) {
      rails[fabric.ends[end].rail].push_back(end);
    }
  }
  return rails;
}

std::vector<Siblings> branches_at(const Fabric& fabric, const Ends& ends, int level) {
  std::map<std::string, std::map<std::string, Ends>> tree;
  for (const int end : ends) {
    const std::vector<std::string>& switches = fabric.switches_of(end);
    tree[level == 0 ? "" : switches.at(level - 1)][switches.at(level)].push_back(end);
  }
  std::vector<Siblings> families;
  for (auto& [parent, children] : tree) {
    Siblings& siblings = families.emplace_back();
    for (auto& [name, own] : children) {
      siblings.push_back({name, std::move(own)});
    }
  }
  return families;
}

void pair_inside(const Fabric& fabric, const Ends& ends, int number, Round& round) {
  if (fabric.depth() == 0) {
    pair_by_mask(ends, number, round);
    return;
  }
  Ends rest;
  for (const Siblings& leaves : branches_at(fabric, ends, fabric.depth() - 1)) {
    for (const Branch& leaf : leaves) {
      append(rest, pair_by_mask(leaf.ends, number, round));
    }
  }
  pair_by_mask(rest, number, round);
}

int rounds_across(const Siblings& siblings) {
  // Three, so that two healthy switches meet even where there are only three.
  return siblings.size() < 3 ? static_cast<int>(siblings.size()) - 1 : 3;
}

void pair_across(Siblings siblings, int number, Round& round) {
  // The largest come first, since it is the tail of the longer side that finds no partners.
  std::ranges::stable_sort(siblings, std::greater(),
                           [](const Branch& branch) { return branch.ends.size(); });
  const int count = static_cast<int>(siblings.size());
  const int turn = number % std::max(rounds_among(count), 1);
  Ends firsts;
  Ends seconds;
  const auto to_shorter_side = [&](int branch) {
    Ends& side = firsts.size() <= seconds.size() ? firsts : seconds;
    append(side, siblings[branch].ends);
    return &side;
  };
  int sits_out = -1;
  for (int branch = 0; branch < count; ++branch) {
    const int other = partner_in_round(branch, count, turn);
    if (other < 0) {
      sits_out = branch;
    } else if (branch < other) {
      append(to_shorter_side(branch) == &firsts ? seconds : firsts, siblings[other].ends);
    }
  }
  if (sits_out >= 0) {
    to_shorter_side(sits_out);
  }
  pair_sides(firsts, seconds, round);
}

void pair_halves(const Ends& ends, int number, Round& round) {
  Ends turned = ends;
  std::ranges::rotate(turned, turned.begin() + number * std::ssize(ends) / 6);
  const auto middle = turned.begin() + std::ssize(ends) / 2;
  pair_sides({turned.begin(), middle}, scattered({middle, turned.end()}, number), round);
}

Ends scattered(Ends ends, int seed) {
  std::ranges::sort(ends, {}, [&](int end) {
    std::uint64_t bits = (static_cast<std::uint64_t>(seed + 1) << 32U) + end;
    for (int step = 0; step < 3; ++step) {
      bits = (bits ^ (bits >> 31U)) * 0x9e3779b97f4a7c15U;
    }
    return bits;
  });
  return ends;
}

void pair_sides(const Ends& firsts, const Ends& seconds, Round& round) {
  for (std::size_t place = 0; place < std::min(firsts.size(), seconds.size()); ++place) {
    round.push_back({firsts[place], seconds[place]});
  }
}

}  // namespace gpumuster::network
