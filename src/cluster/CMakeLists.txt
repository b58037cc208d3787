gpumuster_folder(
  SOURCES communicator.cpp
          mpi_exit.cpp
          mpi_session.cpp
          mpi_transport.cpp
          signals.cpp
          status_poll.cpp
          time_limit.cpp
          watchdog.cpp
  USES host_kernels launch record
  LIBRARIES MPI::MPI_CXX ${CMAKE_DL_LIBS})

# For mpi_exit.cpp. The linker cannot know that a plugin of Open MPI calls it.
target_link_options(cluster INTERFACE LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/mpi_exit.symbols)
