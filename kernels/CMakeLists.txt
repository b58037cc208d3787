add_library(host_kernels STATIC exact/accumulator.cpp exact/host.cpp operands.cpp reference.cpp unit_work.cpp)
# Kokkos's code shares these headers, so they must stay C++17.
set_target_properties(host_kernels PROPERTIES CXX_STANDARD 17)
gpumuster_export_headers(host_kernels)
file(GLOB headers CONFIGURE_DEPENDS *.hpp exact/*.hpp)
gpumuster_check_headers(host_kernels ${headers})

add_library(grid_reduce INTERFACE)
target_include_directories(grid_reduce INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

if(GPUMUSTER_HAS_CUDA)
  # Apart from the rest, so that the start-up probe does not load cuBLAS.
  add_library(cuda_instruments STATIC cuda/instruments.cu)
  target_link_libraries(cuda_instruments PUBLIC host_kernels CUDA::cudart_static)

  add_library(cuda_kernels STATIC
    cuda/cub.cu
    cuda/cublas.cpp
    cuda/exact_reduce.cu
    cuda/matrix_product.cu
    cuda/memory_test.cu
    cuda/multiplier.cpp
    cuda/payload.cu
    cuda/reduce.cu
    cuda/rotation.cu
    cuda/scan.cu
    cuda/sm/arithmetic.cu
    cuda/sm/dense.cu
    cuda/sm/memory_paths.cu
    cuda/sm/runner.cpp
    cuda/sm/tensor.cu
    cuda/sm/warp.cu
    cuda/spheres.cu
    cuda/vector.cu)
  target_link_libraries(cuda_kernels PUBLIC host_kernels cuda_instruments PRIVATE CUDA::cublas CUDA::cublasLt)
  file(GLOB headers CONFIGURE_DEPENDS cuda/*.hpp cuda/*.cuh include/gpumuster/*.cuh)
  gpumuster_check_headers(cuda_kernels ${headers})

  # Whatever the build is for, since these tasks exist only from that architecture on.
  foreach(task_and_architecture bulk:90 warpgroup:90a)
    string(REPLACE : ";" pair ${task_and_architecture})
    list(POP_FRONT pair task architecture)
    add_library(${task}_tasks OBJECT cuda/sm/${task}.cu)
    # As an option, since older CMakes do not know the name 90a.
    set_target_properties(${task}_tasks PROPERTIES CUDA_ARCHITECTURES OFF)
    target_compile_options(${task}_tasks PRIVATE
      "--generate-code=arch=compute_${architecture},code=[sm_${architecture},compute_${architecture}]")
    target_link_libraries(${task}_tasks PRIVATE host_kernels)
    target_sources(cuda_kernels PRIVATE $<TARGET_OBJECTS:${task}_tasks>)
  endforeach()
endif()

if(GPUMUSTER_HAS_KOKKOS)
  add_library(kokkos_kernels STATIC
    kokkos/exact_reduce.cpp
    kokkos/reduce.cpp
    kokkos/scan.cpp
    kokkos/vector.cpp)
  target_link_libraries(kokkos_kernels PUBLIC host_kernels)
  gpumuster_use_kokkos(kokkos_kernels)
  file(GLOB headers CONFIGURE_DEPENDS kokkos/*.hpp)
  gpumuster_check_headers(kokkos_kernels ${headers})
  if(TARGET kokkos_kernels_headers)
    gpumuster_use_kokkos(kokkos_kernels_headers)
  endif()
endif()
