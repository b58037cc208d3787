add_library(host_kernels STATIC exact/accumulator.cpp exact/host.cpp reference.cpp)
# Kokkos's code shares these headers, so they must stay C++17.
set_target_properties(host_kernels PROPERTIES CXX_STANDARD 17)

add_library(grid_reduce INTERFACE)
target_include_directories(grid_reduce INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

if(GPUMUSTER_HAS_CUDA)
  # Apart from the rest, so that the start-up probe does not load cuBLAS.
  add_library(cuda_instruments STATIC cuda/instruments.cu)
  target_link_libraries(cuda_instruments PUBLIC CUDA::cudart_static)

  add_library(cuda_kernels STATIC
    cuda/cub.cu
    cuda/cublas.cpp
    cuda/exact_reduce.cu
    cuda/matrix_product.cu
    cuda/memory_test.cu
    cuda/reduce.cu
    cuda/rotation.cu
    cuda/scan.cu
    cuda/spheres.cu
    cuda/vector.cu)
  target_link_libraries(cuda_kernels PUBLIC host_kernels cuda_instruments PRIVATE CUDA::cublas)
endif()

if(GPUMUSTER_HAS_KOKKOS)
  add_library(kokkos_kernels STATIC
    kokkos/exact_reduce.cpp
    kokkos/reduce.cpp
    kokkos/scan.cpp
    kokkos/vector.cpp)
  target_link_libraries(kokkos_kernels PUBLIC host_kernels)
  gpumuster_use_kokkos(kokkos_kernels)
endif()
