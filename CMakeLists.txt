cmake_minimum_required(VERSION 3.23)
project(gpumuster VERSION 1.1.0 DESCRIPTION "Does every GPU in this cluster pass muster?" LANGUAGES C CXX)

set(GPUMUSTER_CUDA AUTO CACHE STRING "Build the CUDA code: ON, OFF, or AUTO for where nvcc is found")
set(GPUMUSTER_KOKKOS AUTO CACHE STRING "Build the Kokkos code: ON, OFF, or AUTO for where Kokkos is found")
set(GPUMUSTER_UCX AUTO CACHE STRING "Drive each network adapter with UCX: ON, OFF, or AUTO for where UCX is found")
set(GPUMUSTER_LIBFABRIC AUTO CACHE STRING "Drive EFA and Slingshot adapters with libfabric: ON, OFF, or AUTO for where it is found")
option(GPUMUSTER_TESTS "Build the tests" OFF)
option(GPUMUSTER_STRICT "Treat warnings as errors" OFF)
option(GPUMUSTER_SANITIZE "Build the host code with AddressSanitizer and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# CMake knows C++20 for nvcc only from 3.25.2 on, and the kernels need no more than this.
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(GNUInstallDirs)
include(Dependencies)
include(CompilerOptions)
include(Folders)

add_subdirectory(kernels)
add_subdirectory(src)
include(Install)

if(GPUMUSTER_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

gpumuster_compile_cuda_files_apart(${PROJECT_SOURCE_DIR})
