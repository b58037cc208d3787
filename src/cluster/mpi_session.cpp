#include "src/cluster/mpi_session.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>
#include <thread>

#include "src/base/errors.hpp"
#include "src/base/sleep.hpp"
#include "src/cluster/mpi_error.hpp"

namespace gpumuster {
namespace {

/// Ends the process unless it is destroyed in time.
std::jthread exit_after(double seconds, int status, std::string message) {
  return std::jthread([seconds, status, message = std::move(message)](const std::stop_token& stop) {
    if (sleep_unless_stopped(stop, seconds)) {
      fmt::print(stderr, "{}", message);
      std::_Exit(status);
    }
  });
}

}  // namespace

MpiSession::MpiSession(double start_limit_seconds) {
  const auto guard = exit_after(start_limit_seconds, static_cast<int>(Exit::cut_short),
                                fmt::format("gpumuster: MPI did not start within {:g} s; a node or "
                                            "the network between them is down\n",
                                            start_limit_seconds));
  int provided = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided), "MPI_Init_thread");
  if (provided < MPI_THREAD_MULTIPLE) {
    refuse(
        "the deadline needs an MPI library with MPI_THREAD_MULTIPLE; load one, such as Open MPI 3 "
        "or later");
  }
  check_mpi(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
}

MpiSession::~MpiSession() {
  // The results are out by now, so nothing that fails here changes the exit status.
  static_cast<void>(std::fflush(nullptr));
  const auto guard = exit_after(30, exit_status, "");
  static_cast<void>(MPI_Finalize());
}

void abort_job(int exit_status) {
  static_cast<void>(std::fflush(nullptr));
  // Open MPI 4 would end the output with a banner that names this rank, which is not at fault.
  if (auto* quiet = static_cast<bool*>(dlsym(RTLD_DEFAULT, "orte_execute_quiet"))) {
    *quiet = true;
  }
  // Only MPI_Abort makes the launcher return this status.
  if (int size = 0; MPI_Comm_size(MPI_COMM_WORLD, &size) == MPI_SUCCESS && size > 1) {
    const auto guard = exit_after(3, exit_status, "");
    static_cast<void>(MPI_Abort(MPI_COMM_WORLD, exit_status));
  }
  std::_Exit(exit_status);
}

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  check_mpi(MPI_Get_library_version(text.data(), &length), "MPI_Get_library_version");
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

bool mpi_takes_gpu_pointers() {
  // The standard has no such query. Open MPI and MPICH share this extension.
  const auto query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
  return query != nullptr && query() == 1;
}

}  // namespace gpumuster
