#include "src/topology/switch_paths.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "src/base/errors.hpp"
#include "src/base/text.hpp"

namespace gpumuster::topology {
namespace {

constexpr int most_levels = 16;

std::string without_domain(const std::string& name) {
  const bool is_address = name.find_first_not_of("0123456789.") == std::string::npos;
  return is_address ? name : name.substr(0, name.find('.'));
}

std::vector<Switches> leaves_of(const Cabling& cabling, const std::vector<Identity>& nodes) {
  std::multimap<std::string, const Switches*> by_short_name;
  for (const auto& [name, leaves] : cabling.leaves) {
    by_short_name.emplace(without_domain(name), &leaves);
  }
  std::vector<Switches> all;
  for (const Identity& node : nodes) {
    Switches& own = all.emplace_back();
    for (std::string guid : node.guids) {
      std::erase(guid, ':');
      if (const auto found = cabling.leaves.find(guid); found != cabling.leaves.end()) {
        own.insert(found->second.begin(), found->second.end());
      }
    }
    for (const std::string& name : {node.node, node.hostname}) {
      if (own.empty() && cabling.leaves.contains(name)) {
        own = cabling.leaves.at(name);
      } else if (own.empty() && by_short_name.count(without_domain(name)) == 1) {
        own = *by_short_name.find(without_domain(name))->second;
      }
    }
  }
  return all;
}

Switches linked_to(const Switches& switches, const SwitchesByName& links) {
  Switches linked;
  for (const std::string& name : switches) {
    if (const auto found = links.find(name); found != links.end()) {
      linked.insert(found->second.begin(), found->second.end());
    }
  }
  return linked;
}

/// Of two neighbours, the higher is the one that is further from the job's leaves.
SwitchesByName parents_in(const Cabling& cabling, Switches level) {
  SwitchesByName parents = cabling.parents;
  for (Switches reached = level; !level.empty(); reached.insert(level.begin(), level.end())) {
    for (const std::string& name : level) {
      Switches higher = linked_to({name}, cabling.neighbours);
      std::erase_if(higher, [&](const std::string& other) { return reached.contains(other); });
      parents[name].merge(higher);
    }
    level = linked_to(level, parents);
    std::erase_if(level, [&](const std::string& other) { return reached.contains(other); });
  }
  return parents;
}

/// For each switch at or above those leaves, the longest way down to one.
std::map<std::string, int> heights_above(Switches level, const SwitchesByName& parents) {
  std::map<std::string, int> heights;
  for (int height = 0; !level.empty(); ++height, level = linked_to(level, parents)) {
    if (height == most_levels) {
      refuse(
          "--topology: the switch {} is in or above a loop, or over {} levels high; correct that",
          printable(*level.begin()), most_levels);
    }
    for (const std::string& name : level) {
      heights[name] = height;
    }
  }
  return heights;
}

/// The switches above some leaves, a set for each height that has any, from the highest.
std::vector<Switches> levels_above(const Switches& leaves, const SwitchesByName& parents,
                                   const std::map<std::string, int>& heights) {
  std::map<int, Switches> by_height;
  for (Switches level = leaves; !level.empty(); level = linked_to(level, parents)) {
    for (const std::string& name : level) {
      by_height[-heights.at(name)].insert(name);
    }
  }
  std::vector<Switches> levels;
  levels.reserve(by_height.size());
  for (auto& [height, level] : by_height) {
    levels.push_back(std::move(level));
  }
  return levels;
}

/// Switches that count as one.
class Groups {
 public:
  explicit Groups(const Cabling& cabling) {
    for (const auto& [host, leaves] : cabling.leaves) {
      with_hosts_.insert(leaves.begin(), leaves.end());
    }
  }

  void join(const Switches& switches) {
    const std::string first = first_of_.emplace(*switches.begin(), *switches.begin()).first->second;
    members_[first].insert(first);
    for (const std::string& name : switches) {
      if (const std::string other = first_of_.emplace(name, name).first->second; other != first) {
        members_[other].insert(other);
        for (const std::string& member : members_[other]) {
          first_of_[member] = first;
        }
        members_[first].merge(members_[other]);
        members_.erase(other);
      }
    }
  }

  /// That of its group, such as "spine1+spine2".
  [[nodiscard]] std::string name_for(const std::string& member) const {
    constexpr std::size_t most_named = 8;
    Switches members = members_.at(first_of_.at(member));
    // Other jobs' leaves are as far from this job's as the switches above the spines.
    const auto has_hosts = [&](const std::string& name) { return with_hosts_.contains(name); };
    if (!std::ranges::all_of(members, has_hosts)) {
      std::erase_if(members, has_hosts);
    }
    return members.size() <= most_named
               ? fmt::format("{}", fmt::join(members, "+"))
               : fmt::format("{}+{}-more", *members.begin(), members.size() - 1);
  }

 private:
  Switches with_hosts_;
  std::map<std::string, std::string> first_of_;
  SwitchesByName members_;
};

/// A switch at the top that has only one below it carries none of the job's traffic.
void drop_idle_tops(std::map<Switches, SwitchPath>& paths) {
  SwitchesByName below;
  for (const auto& [leaves, path] : paths) {
    for (std::size_t level = 0; level < path.size(); ++level) {
      below[path[level]].insert(level + 1 < path.size() ? path[level + 1] : "");
    }
  }
  for (auto& [leaves, path] : paths) {
    while (path.size() > 1 && below[path.front()].size() == 1) {
      path.erase(path.begin());
    }
  }
}

}  // namespace

std::vector<SwitchPath> switch_paths(const Cabling& cabling, const std::vector<Identity>& nodes) {
  const std::vector<Switches> leaves = leaves_of(cabling, nodes);
  Switches all_leaves;
  for (const Switches& own : leaves) {
    all_leaves.insert(own.begin(), own.end());
  }
  const SwitchesByName parents = parents_in(cabling, all_leaves);
  const std::map<std::string, int> heights = heights_above(all_leaves, parents);

  Groups groups(cabling);
  // One switch of each level stands for its group.
  std::map<Switches, SwitchPath> paths;
  for (const Switches& own : std::set(leaves.begin(), leaves.end())) {
    SwitchPath& path = paths[own];
    for (const Switches& level : levels_above(own, parents, heights)) {
      groups.join(level);
      path.push_back(*level.begin());
    }
  }
  for (auto& [own, path] : paths) {
    for (std::string& name : path) {
      name = groups.name_for(name);
    }
  }
  drop_idle_tops(paths);

  std::vector<SwitchPath> of_nodes;
  of_nodes.reserve(leaves.size());
  for (const Switches& own : leaves) {
    of_nodes.push_back(paths.at(own));
  }
  return of_nodes;
}

}  // namespace gpumuster::topology
