gpumuster_folder(
  SOURCES allocation.cpp
          binding.cpp
          communicator.cpp
          host_list.cpp
          launch.cpp
          layout.cpp
          mpi_exit.cpp
          mpi_session.cpp
          mpi_transport.cpp
          narrowing.cpp
          nccl_library.cpp
          nccl_log.cpp
          nccl_team.cpp
          numa.cpp
          offer.cpp
          placement.cpp
          signals.cpp
          status_poll.cpp
          time_limit.cpp
          watchdog.cpp
  USES host_kernels record rules
  LIBRARIES MPI::MPI_CXX PkgConfig::hwloc ${CMAKE_DL_LIBS})

# For mpi_exit.cpp. The linker cannot know that a plugin of Open MPI calls it.
target_link_options(cluster INTERFACE LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/mpi_exit.symbols)
