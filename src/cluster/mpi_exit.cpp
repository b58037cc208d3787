// MPI-3 has no error handler before MPI_Init returns, so each of the library's ways out is met
// here.
#include "src/cluster/mpi_exit.hpp"

#include <dlfcn.h>
#include <mpi.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "src/base/streams.hpp"

namespace gpumuster {
namespace {

constexpr int finding = static_cast<int>(Exit::finding);

/// `_exit` takes no argument that could tell it this.
std::atomic<bool>& is_status_ours() {
  static std::atomic<bool> ours = false;
  return ours;
}

/// Whether the library is ending the process with a status that would pass for a finding.
bool is_false_finding(int status) { return status == finding && !is_status_ours(); }

[[noreturn]] void exit_for_mpi() {
  complain(
      "MPI cannot start or go on, and no hardware is blamed; see its message above, and check "
      "TMPDIR, `ulimit -a` and the OMPI_MCA settings");
  std::_Exit(static_cast<int>(Exit::usage));
}

void check_exit(int status, void* /*unused*/) {
  if (int ended = 0;
      is_false_finding(status) && MPI_Finalized(&ended) == MPI_SUCCESS && ended == 0) {
    exit_for_mpi();
  }
}

}  // namespace

void keep_mpi_from_exiting_with_1() {
  if (on_exit(check_exit, nullptr) != 0) {
    throw std::bad_alloc();
  }
}

void let_mpi_exit_with_1() { is_status_ours() = true; }

}  // namespace gpumuster

// A program's definitions take the place of its libraries'. gpumuster itself calls none.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

/// Open MPI's own would hand the status to the launcher first.
void ompi_mpi_errors_are_fatal_comm_handler(MPI_Comm* /*group*/, int* /*code*/, ...) {
  gpumuster::exit_for_mpi();
}

/// The same for a library that is bound to its own handler, as Ubuntu's is.
int PMIx_Abort(int status, const char* message, void* processes, std::size_t count) {
  if (gpumuster::is_false_finding(status)) {
    gpumuster::exit_for_mpi();
  }
  // Open MPI 4 loads it for a plugin alone, where RTLD_NEXT does not look.
  void* library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_NOLOAD);
  const auto own = reinterpret_cast<decltype(&PMIx_Abort)>(
      dlsym(library != nullptr ? library : RTLD_NEXT, "PMIx_Abort"));
  return own != nullptr ? own(status, message, processes, count) : -1;
}

void _exit(int status) {
  if (gpumuster::is_false_finding(status)) {
    gpumuster::exit_for_mpi();
  }
  std::_Exit(status);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
