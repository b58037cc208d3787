// What the launcher says about this process.
#pragma once

#include <optional>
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

/// The count in a launcher's variable, if that is all it holds.
std::optional<int> count_in(const std::string& text);

struct Host {
  std::string hostname;
  /// GPUMUSTER_NODE, as for a pod, whose host name is not its node's; or else Slurm's; or empty.
  std::string given_name;
  /// How many GPUs Slurm gave this step on this node; 0 where it does not say.
  int slurm_gpus = 0;

  static Host own();

  static void fields(auto&& visit) {
    visit("hostname", &Host::hostname);
    visit("given_name", &Host::given_name);
    visit("slurm_gpus", &Host::slurm_gpus);
  }
};

}  // namespace gpumuster
