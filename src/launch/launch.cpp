#include "src/launch/launch.hpp"

#include <unistd.h>

#include <array>
#include <charconv>
#include <climits>
#include <cstdlib>

#include "src/base/errors.hpp"
#include "src/base/variables.hpp"
#include "src/launch/assigned_gpus.hpp"

namespace gpumuster {
namespace {

bool started_apart(int world_size) {
  // Under mpirun, Slurm's variables describe the step of mpirun's own daemons.
  return world_size == 1 && !variable("OMPI_COMM_WORLD_SIZE") && !variable("MPI_LOCALNRANKS") &&
         variable("SLURM_STEP_NUM_TASKS").value_or("1") != "1";
}

}  // namespace

bool has_launcher() {
  return variable("PMIX_RANK") || variable("PMI_RANK") || variable("OMPI_COMM_WORLD_SIZE");
}

void prepare_mpi_start() {
  take_own_slice();
  // These plugins would start the GPU driver inside MPI_Init, before it is timed.
  check_errno(setenv("HWLOC_COMPONENTS", "-opencl,-cuda,-nvml", 0), "setenv");
  if (has_launcher()) {
    return;
  }
  // In a step with no PMI server, such as an interactive shell, Open MPI would abort with status 1.
  check_errno(unsetenv("SLURM_STEP_ID"), "unsetenv");
  // It needs no daemon, which would take a third of a second to start.
  check_errno(setenv("OMPI_MCA_ess_singleton_isolated", "1", 0), "setenv");
  // All of a user's lone processes would share one session folder, and remove it under each other.
  check_errno(setenv("OMPI_MCA_orte_create_session_dirs", "0", 0), "setenv");
}

void check_launch(int world_size) {
  if (started_apart(world_size)) {
    refuse(
        "srun started {} tasks, but each is rank 0 of 1; start them with `srun --mpi=pmix`, or "
        "with mpirun",
        variable("SLURM_STEP_NUM_TASKS").value_or(""));
  }
}

bool is_stray_copy(int world_size) {
  return started_apart(world_size) && variable("SLURM_PROCID").value_or("0") != "0";
}

std::optional<int> count_in(const std::string& text) {
  int count = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, count);
  return error == std::errc() && end == last && count >= 0 ? std::optional(count) : std::nullopt;
}

Host Host::own() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  check_errno(gethostname(name.data(), name.size()), "gethostname");
  const std::string given = variable("GPUMUSTER_NODE").value_or("");
  return {name.data(), given.empty() ? variable("SLURMD_NODENAME").value_or("") : given,
          count_in(variable("SLURM_GPUS_ON_NODE").value_or("")).value_or(0)};
}

}  // namespace gpumuster
