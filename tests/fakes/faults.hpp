// The fakes read what to do from the environment:
//   FAKE_GPUS    how many GPUs the node has (default 4); they are called GPU-<node>-<index>
//   FAKE_FAULTS  entries such as "GPU-n1-2/dot/hang" or "n1/survey/802", with commas between
//   FAKE_PAUSE   seconds that each case's set-up takes
#pragma once

#include <sstream>
#include <string>
#include <thread>

#include "src/base/variables.hpp"

namespace gpumuster::fakes {

inline std::string node() { return variable("SLURMD_NODENAME").value_or("n1"); }

/// What is to go wrong with `who` at `where`. Empty for nothing.
inline std::string fault(const std::string& who, const std::string& where) {
  std::istringstream entries(variable("FAKE_FAULTS").value_or(""));
  const std::string start = who + "/" + where + "/";
  for (std::string entry; std::getline(entries, entry, ',');) {
    if (entry.starts_with(start)) {
      return entry.substr(start.size());
    }
  }
  return "";
}

inline void hang() { std::this_thread::sleep_for(std::chrono::minutes(10)); }

}  // namespace gpumuster::fakes
