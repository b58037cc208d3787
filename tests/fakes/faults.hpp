// The fakes read what to do from the environment:
//   FAKE_GPUS    how many GPUs the node has (default 4); they are called GPU-<node>-<index>
//   FAKE_MODEL   their model's name (default: Fake GPU)
//   FAKE_FAULTS  entries such as "GPU-n1-2/dot/hang", "n1/survey/802" or "GPU-n2-*/nvml/width=4",
//                with commas between. One that ends in "@3" strikes only in that cycle of a soak,
//                and in "@3+" from then on; the fake memory and compute count the cycles
//   FAKE_SLICES  if set, two of the GPUs are MIG slices of one card
//   FAKE_PAUSE   seconds that each case's set-up takes
//   FAKE_TURNS   if set, a node's GPUs take turns at the transfer
#pragma once

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "src/base/variables.hpp"

namespace gpumuster::fakes {

inline std::string node() {
  return variable("SLURMD_NODENAME").value_or(variable("GPUMUSTER_NODE").value_or("n1"));
}

/// In the environment, where the fake libraries find it too. Set it to 0 before any thread starts.
inline void set_cycle(int cycle) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): replacing a value moves and frees nothing.
  setenv("FAKE_CYCLE", std::to_string(cycle).c_str(), 1);
}

/// Whether the entry holds now. It loses the part that says when.
inline bool is_due(std::string& entry) {
  const std::size_t at = entry.find('@');
  if (at == std::string::npos) {
    return true;
  }
  const int since =
      std::stoi(variable("FAKE_CYCLE").value_or("0")) - std::stoi(entry.substr(at + 1));
  const bool lasts = entry.ends_with('+');
  entry.erase(at);
  return since == 0 || (since > 0 && lasts);
}

/// All that is to go wrong with `who` at `where`.
inline std::vector<std::string> faults(const std::string& who, const std::string& where) {
  std::vector<std::string> found;
  std::istringstream entries(variable("FAKE_FAULTS").value_or(""));
  for (std::string entry; std::getline(entries, entry, ',');) {
    const std::size_t place = entry.find("/" + where + "/");
    const std::string name = entry.substr(0, place);
    if (place != std::string::npos &&
        (name == who || (name.ends_with('*') && who.starts_with(name.substr(0, place - 1)))) &&
        is_due(entry)) {
      found.push_back(entry.substr(place + where.size() + 2));
    }
  }
  return found;
}

/// The first of them. Empty for nothing.
inline std::string fault(const std::string& who, const std::string& where) {
  const std::vector<std::string> all = faults(who, where);
  return all.empty() ? "" : all.front();
}

inline bool has_fault(const std::string& who, const std::string& where, const std::string& name) {
  return std::ranges::count(faults(who, where), name) > 0;
}

/// The value of a fault of the form NAME=VALUE.
inline std::optional<std::string> setting(const std::string& who, const std::string& where,
                                          const std::string& name) {
  for (const std::string& entry : faults(who, where)) {
    if (entry.starts_with(name + "=")) {
      return entry.substr(name.size() + 1);
    }
  }
  return std::nullopt;
}

inline double number(const std::string& who, const std::string& where, const std::string& name,
                     double otherwise) {
  const auto text = setting(who, where, name);
  return text ? std::stod(*text) : otherwise;
}

inline void hang() { std::this_thread::sleep_for(std::chrono::minutes(10)); }

}  // namespace gpumuster::fakes
