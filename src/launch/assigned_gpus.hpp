// The GPUs that a process is offered, which CUDA may not all show it: a driver before R570 shows a
// process one MIG slice, and a later one no more than one of each GPU instance.
#pragma once

#include <string>
#include <vector>

namespace gpumuster {

struct AssignedGpus {
  /// The entries of CUDA_VISIBLE_DEVICES. None where it is not set.
  std::vector<std::string> listed;
  /// MIG slices, and the cards beside them, that are there whether or not the process sees them.
  std::vector<std::string> slices;
  /// How many GPUs CUDA must show this process, on Slurm's word; 0 where there is no such word.
  int granted = 0;

  static AssignedGpus own();

  [[nodiscard]] bool lists_slices() const;

  static void fields(auto&& visit) {
    visit("listed", &AssignedGpus::listed);
    visit("slices", &AssignedGpus::slices);
    visit("granted", &AssignedGpus::granted);
  }
};

/// Where CUDA_VISIBLE_DEVICES lists MIG slices, narrows it to one for each rank of the node, and
/// keeps the list for `AssignedGpus::own`. Call it before any thread or child starts.
void take_own_slice();

}  // namespace gpumuster
