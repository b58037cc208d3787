#include "src/launch/assigned_gpus.hpp"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <sstream>

#include "src/base/errors.hpp"
#include "src/base/variables.hpp"
#include "src/launch/launch.hpp"
#include "src/record/gpu.hpp"

namespace gpumuster {
namespace {

constexpr const char* visible = "CUDA_VISIBLE_DEVICES";
constexpr const char* before_narrowing = "GPUMUSTER_SLICES";

std::vector<std::string> entries_of(const char* name) {
  std::vector<std::string> entries;
  std::istringstream list(variable(name).value_or(""));
  for (std::string entry; std::getline(list, entry, ',');) {
    entries.push_back(entry);
  }
  return entries;
}

/// Only a first guess: binding still proves by UUID that no two ranks have the same slice.
int rank_on_node() {
  // Under mpirun, Slurm's variables describe the step of mpirun's own daemons.
  for (const char* name :
       {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "SLURM_LOCALID"}) {
    if (const auto rank = variable(name)) {
      return count_in(*rank).value_or(0);
    }
  }
  return 0;
}

int granted_by_slurm(const std::vector<std::string>& listed) {
  // A step also inherits the job's list, which is of the batch script's node.
  const std::vector<std::string> given =
      entries_of(variable("SLURM_STEPID") ? "SLURM_STEP_GPUS" : "SLURM_JOB_GPUS");
  // A device cgroup numbers them from 0. Any other number is the user's, and may well be wrong.
  const auto is_given = [&](const std::string& entry) {
    return entry.starts_with("GPU-") || is_mig_slice(entry) ||
           std::ranges::count(given, entry) > 0 ||
           count_in(entry).value_or(INT_MAX) < std::ssize(given);
  };
  if (!std::ranges::all_of(listed, is_given)) {
    return 0;
  }
  return static_cast<int>(listed.empty() ? given.size() : std::min(given.size(), listed.size()));
}

}  // namespace

AssignedGpus AssignedGpus::own() {
  const std::vector<std::string> listed = entries_of(visible);
  return {listed, entries_of(before_narrowing), granted_by_slurm(listed)};
}

bool AssignedGpus::lists_slices() const { return std::ranges::any_of(listed, is_mig_slice); }

void take_own_slice() {
  const std::vector<std::string> entries = entries_of(visible);
  if (entries.size() < 2 || std::ranges::none_of(entries, is_mig_slice)) {
    return;
  }
  check_errno(setenv(before_narrowing, variable(visible).value_or("").c_str(), 1), "setenv");
  check_errno(setenv(visible, entries[rank_on_node() % entries.size()].c_str(), 1), "setenv");
}

}  // namespace gpumuster
