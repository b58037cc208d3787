#pragma once

#include <string>

namespace gpumuster {

/// MPI itself has failed, so the job cannot go on. It is no `std::exception`, so that no handler
/// takes it for a fault of this rank's GPU.
struct ClusterError {
  std::string message;
};

}  // namespace gpumuster
