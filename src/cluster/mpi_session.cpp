#include "src/cluster/mpi_session.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "src/cluster/mpi_error.hpp"
#include "src/cluster/mpi_exit.hpp"
#include "src/cluster/time_limit.hpp"

namespace gpumuster {

MpiSession::MpiSession(const Limits& limits) : seconds_to_end_(limits.seconds_to_end) {
  const TimeLimit limit(
      limits.seconds_to_start, limits.finding.empty() ? Exit::cut_short : Exit::finding,
      fmt::format("MPI did not start within {:g} s; {}", limits.seconds_to_start,
                  limits.finding.empty() ? "a node or the network between them is down"
                                         : "it waits for a GPU that hangs"),
      limits.finding);
  keep_mpi_from_exiting_with_1();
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
  // Once the others have left, the launcher would wait for ever for a rank that freezes.
  kill_self_after(seconds_to_end_ + 5);
  // Without a status other than 0, a launcher would wait for the frozen rank, or exit with 1.
  const TimeLimit limit(seconds_to_end_, exit_status == Exit::ok ? Exit::cut_short : exit_status,
                        "MPI did not end, since a rank has stopped answering; the results stand");
  static_cast<void>(MPI_Finalize());
}

void abort_job(Exit status) {
  const TimeLimit limit(3, status, "");
  // Open MPI 4 would end the output with a banner that names this rank, which is not at fault.
  if (auto* quiet = static_cast<bool*>(dlsym(RTLD_DEFAULT, "orte_execute_quiet"))) {
    *quiet = true;
  }
  if (status == Exit::finding) {
    let_mpi_exit_with_1();
  }
  // Only MPI_Abort makes the launcher return this status.
  if (int size = 0; MPI_Comm_size(MPI_COMM_WORLD, &size) == MPI_SUCCESS && size > 1) {
    static_cast<void>(MPI_Abort(MPI_COMM_WORLD, static_cast<int>(status)));
  }
  std::_Exit(static_cast<int>(status));
}

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  check_mpi(MPI_Get_library_version(text.data(), &length), "MPI_Get_library_version");
  std::string version = text.data();
  std::ranges::replace(version, '\t', ' ');
  return version.substr(0, version.find_first_of(",\n"));
}

bool mpi_takes_gpu_pointers() {
  // The standard has no such query. Open MPI and MPICH share this extension.
  const auto query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
  // Open MPI 4 answers how it was built. This is its switch at run time.
  const auto* turned_on = static_cast<const bool*>(dlsym(RTLD_DEFAULT, "opal_cuda_support"));
  return query != nullptr && query() == 1 && (turned_on == nullptr || *turned_on);
}

}  // namespace gpumuster
