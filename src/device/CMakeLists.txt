# Apart from the rest, so that a child process whose start is timed loads no cuBLAS or Kokkos.
add_library(child_process STATIC child_process.cpp)
gpumuster_export_headers(child_process)
target_link_libraries(child_process PUBLIC record)

gpumuster_folder(
  SOURCES diagnosis.cpp
          host_device.cpp
          prober.cpp
          node_lock.cpp
          visibility.cpp
  USES child_process host_kernels record rules)

if(GPUMUSTER_HAS_KOKKOS)
  add_library(kokkos_session STATIC kokkos_session.cpp)
  gpumuster_export_headers(kokkos_session)
  target_link_libraries(kokkos_session PUBLIC host_kernels)
  gpumuster_use_kokkos(kokkos_session)
  target_link_libraries(device PUBLIC kokkos_kernels kokkos_session)
endif()

if(GPUMUSTER_HAS_CUDA)
  target_sources(device PRIVATE cuda_device.cpp link_device.cpp staging.cpp)
  target_link_libraries(device PUBLIC cuda_kernels)
endif()
