configure_file(base/build.hpp.in ${PROJECT_BINARY_DIR}/generated/build.hpp @ONLY)
set(commit_source ${PROJECT_BINARY_DIR}/generated/commit.cpp)
add_custom_target(commit BYPRODUCTS ${commit_source} COMMAND ${CMAKE_COMMAND}
  -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${commit_source} -P ${PROJECT_SOURCE_DIR}/cmake/WriteCommit.cmake)

# What a child process needs too.
add_library(base STATIC base/text.cpp device/child_process.cpp)
target_link_libraries(base PUBLIC fmt::fmt)

add_library(core STATIC
  ${commit_source}
  audit/account.cpp
  audit/lessons.cpp
  cli/count.cpp
  cli/parse.cpp
  cluster/binding.cpp
  cluster/communicator.cpp
  cluster/launch.cpp
  cluster/layout.cpp
  cluster/mpi_session.cpp
  cluster/placement.cpp
  cluster/roll_call.cpp
  cluster/signals.cpp
  cluster/watchdog.cpp
  commands/audit.cpp
  commands/bind.cpp
  commands/check.cpp
  commands/list.cpp
  commands/program.cpp
  commands/reduce.cpp
  commands/run.cpp
  device/diagnosis.cpp
  device/host_device.cpp
  device/monitor.cpp
  device/prober.cpp
  device/sensors.cpp
  device/visibility.cpp
  hdf5/boxes.cpp
  hdf5/handle.cpp
  hdf5/numbers.cpp
  hdf5/writer.cpp
  health/examine.cpp
  health/judgement.cpp
  health/printing.cpp
  job/bench.cpp
  job/environment.cpp
  job/job.cpp
  job/ledger.cpp
  job/provenance.cpp
  job/seat.cpp
  results/format.cpp
  results/output_file.cpp
  results/record.cpp
  results/suspects.cpp
  results/terminal.cpp
  timing/case.cpp
  timing/harness.cpp
  timing/measurement.cpp
  timing/nvtx_range.cpp
  timing/statistics.cpp
  timing/stopping.cpp
  timing/team_harness.cpp)
add_dependencies(core commit)
add_subdirectory(benchmarks)
target_link_libraries(core
  PUBLIC base host_kernels Threads::Threads
  PRIVATE CLI11::CLI11 HDF5::HDF5 MPI::MPI_CXX PkgConfig::hwloc ${CMAKE_DL_LIBS})

add_executable(gpumuster main.cpp)
target_link_libraries(gpumuster PRIVATE core)
set(programs gpumuster)

if(GPUMUSTER_HAS_KOKKOS)
  add_library(kokkos_session STATIC device/kokkos_session.cpp)
  gpumuster_use_kokkos(kokkos_session)
  target_link_libraries(core PUBLIC kokkos_kernels kokkos_session)
endif()

if(GPUMUSTER_HAS_CUDA)
  target_sources(core PRIVATE device/cuda_device.cpp device/staging.cpp)
  target_link_libraries(core PUBLIC cuda_kernels)

  add_executable(gpumuster-probe probe/main.cpp)
  target_link_libraries(gpumuster-probe PRIVATE base cuda_instruments ${CMAKE_DL_LIBS})
  add_subdirectory(audit/mistakes)
  list(APPEND programs gpumuster-probe gpumuster-mistakes)
endif()

# Libraries from a cluster's modules are found again without the modules loaded.
set_target_properties(${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set(GPUMUSTER_PROGRAMS ${programs} PARENT_SCOPE)
