#include "src/topology/topology_conf.hpp"

#include <algorithm>
#include <cctype>
#include <sstream>

#include "src/base/errors.hpp"
#include "src/base/text.hpp"
#include "src/launch/host_list.hpp"

namespace gpumuster::topology {
namespace {

constexpr std::size_t most_cables = 1 << 20;

/// The values by their keys in lower case. Slurm allows spaces around the sign, and quotes.
std::map<std::string, std::string> settings_in(std::string line) {
  std::erase(line, '"');
  std::istringstream words(line);
  std::map<std::string, std::string> settings;
  for (std::string key, value; std::getline(words >> std::ws, key, '=');) {
    key.erase(key.find_last_not_of(" \t") + 1);
    std::ranges::transform(key, key.begin(), [](unsigned char c) { return std::tolower(c); });
    if (key == "blockname" || key == "blocksizes") {
      refuse("a block is no switch; give the file for topology/tree");
    }
    if (!(words >> value) ||
        (key != "switchname" && key != "nodes" && key != "switches" && key != "linkspeed")) {
      refuse(
          "it is neither of Slurm's topology.conf, as `SwitchName=leaf1 Nodes=n[1-4]` is, nor of "
          "the output of ibnetdiscover");
    }
    settings[key] = value;
  }
  return settings;
}

/// Gives the number of cables that it has entered.
std::size_t enter_switch(std::map<std::string, std::string> settings, Switches& defined,
                         Cabling& cabling) {
  const std::string name = settings["switchname"];
  const bool is_leaf = settings.contains("nodes");
  if (name.empty() || is_leaf == settings.contains("switches")) {
    refuse("give SwitchName= with either Nodes= or Switches=");
  }
  if (!defined.insert(name).second) {
    refuse("the switch {} has a line already; keep one", name);
  }
  const std::vector<std::string> below = expand_host_list(settings[is_leaf ? "nodes" : "switches"]);
  for (const std::string& each : below) {
    (is_leaf ? cabling.leaves : cabling.parents)[each].insert(name);
  }
  return below.size();
}

}  // namespace

Cabling read_topology_conf(const std::vector<std::string>& lines) {
  Cabling cabling;
  Switches defined;
  std::size_t cables = 0;
  std::string line;
  for (std::size_t number = 0; number < lines.size(); ++number) {
    line += lines[number].substr(0, lines[number].find('#'));
    line.erase(line.find_last_not_of(" \t") + 1);
    if (line.ends_with('\\')) {
      line.pop_back();
    } else if (!line.empty()) {
      try {
        cables += enter_switch(settings_in(line), defined, cabling);
        if (cables > most_cables) {
          refuse("the file has over {} cables; give only the job's part of it", most_cables);
        }
      } catch (const UsageError& error) {
        refuse("--topology: line {}: {}", number + 1, printable(error.what()));
      }
      line.clear();
    }
  }
  if (!line.empty()) {
    refuse("--topology: the last line ends in a backslash; give the whole file");
  }
  for (const auto& [name, parents] : cabling.parents) {
    if (!defined.contains(name)) {
      refuse("--topology: {} has the switch {} below it, which has no line; add one",
             printable(*parents.begin()), printable(name));
    }
  }
  return cabling;
}

}  // namespace gpumuster::topology
