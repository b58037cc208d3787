#include "src/cluster/roll_call.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace gpumuster {

std::vector<Culprit> culprits_of(const RollCall& roll) {
  const bool silence_counts = roll.signal == 0 || 2 * std::ssize(roll.answers) >= roll.ranks;
  const auto crashes = std::ranges::count_if(
      roll.answers, [](const auto& answer) { return answer.second.crash != 0; });
  std::vector<Culprit> culprits;
  for (int rank = 0; rank < roll.ranks; ++rank) {
    const auto answer = roll.answers.find(rank);
    if (answer == roll.answers.end()) {
      if (silence_counts) {
        culprits.push_back({rank,
                            {Status::lost,
                             "it no longer answers; likely cause: the process is frozen or dead, "
                             "or its node is down"},
                            roll.phase});
      }
    } else if (answer->second.crash != 0 && 2 * crashes <= roll.ranks) {
      culprits.push_back(
          {rank,
           {Status::failed, fmt::format("its process crashed with signal {}; likely cause: a fatal "
                                        "error of the GPU or its driver",
                                        answer->second.crash)},
           answer->second.phase});
    } else if (roll.signal == 0 && !answer->second.waiting) {
      culprits.push_back(
          {rank,
           {Status::timeout, fmt::format("it did not finish within the deadline of {:g} s; likely "
                                         "cause: the GPU or its driver hangs",
                                         roll.deadline)},
           answer->second.phase});
    }
  }
  return culprits;
}

}  // namespace gpumuster
