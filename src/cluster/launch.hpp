// What the launcher says about this process.
#pragma once

#include <string>

namespace gpumuster {

/// Whether `mpirun` or `srun` started this process.
bool has_launcher();

/// Sets what MPI reads from the environment as it starts. Call it before any thread does.
void prepare_mpi_start();

/// Refuses a launch in which every task believes that it is the whole job.
void check_launch(int world_size);

/// Whether this is one of several such tasks, and not the one that should say so.
bool is_stray_copy(int world_size);

struct Host {
  std::string hostname;
  /// Empty outside Slurm.
  std::string slurm_name;

  static Host own();

  static void fields(auto&& visit) {
    visit("hostname", &Host::hostname);
    visit("slurm_name", &Host::slurm_name);
  }
};

}  // namespace gpumuster
