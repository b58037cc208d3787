// The fakes read what to do from the environment:
//   FAKE_GPUS    how many GPUs the node has (default 4); they are called GPU-<node>-<index>
//   FAKE_MODEL   their model's name (default: Fake GPU)
//   FAKE_FAULTS  entries such as "GPU-n1-2/dot/hang", "n1/survey/802" or "GPU-n2-*/nvml/width=4",
//                with commas between
//   FAKE_SLICES  if set, two of the GPUs are MIG slices of one card
//   FAKE_PAUSE   seconds that each case's set-up takes
#pragma once

#include <algorithm>
#include <optional>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "src/base/variables.hpp"

namespace gpumuster::fakes {

inline std::string node() { return variable("SLURMD_NODENAME").value_or("n1"); }

/// All that is to go wrong with `who` at `where`.
inline std::vector<std::string> faults(const std::string& who, const std::string& where) {
  std::vector<std::string> found;
  std::istringstream entries(variable("FAKE_FAULTS").value_or(""));
  for (std::string entry; std::getline(entries, entry, ',');) {
    const std::size_t place = entry.find("/" + where + "/");
    const std::string name = entry.substr(0, place);
    if (place != std::string::npos &&
        (name == who || (name.ends_with('*') && who.starts_with(name.substr(0, place - 1))))) {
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
