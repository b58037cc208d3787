#pragma once

namespace gpumuster {

/// An MPI library that cannot start does not return, but ends the process with status 1, which here
/// would mean a finding. Until MPI is finalised, that becomes a line of ours and status 2.
void keep_mpi_from_exiting_with_1();

/// For `MPI_Abort` with a finding, which takes the same way out.
void let_mpi_exit_with_1();

}  // namespace gpumuster
