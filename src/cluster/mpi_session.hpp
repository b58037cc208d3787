#pragma once

#include <string>

namespace gpumuster {

/// MPI from its initialisation to its finalisation. Either gives up after a time limit, since a
/// frozen peer would block it for ever.
class MpiSession {
 public:
  explicit MpiSession(double start_limit_seconds);
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
  MpiSession(MpiSession&&) = delete;
  MpiSession& operator=(MpiSession&&) = delete;
  ~MpiSession();

  /// What the process exits with if the finalisation hangs.
  int exit_status = 0;
};

/// Ends every rank of the job at once.
[[noreturn]] void abort_job(int exit_status);

std::string mpi_version();

/// Whether the library says, now that it runs, that it takes pointers to GPU memory.
bool mpi_takes_gpu_pointers();

}  // namespace gpumuster
