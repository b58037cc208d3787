# Finds what is installed, and sets GPUMUSTER_HAS_CUDA and GPUMUSTER_HAS_KOKKOS.
include(CheckLanguage)

set(GPUMUSTER_HAS_CUDA OFF)
if(GPUMUSTER_CUDA STREQUAL "AUTO")
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    set(GPUMUSTER_HAS_CUDA ON)
  else()
    # A toolkit that is loaded later must still be found.
    unset(CMAKE_CUDA_COMPILER CACHE)
  endif()
elseif(GPUMUSTER_CUDA)
  set(GPUMUSTER_HAS_CUDA ON)
endif()

if(GPUMUSTER_HAS_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # A login node has no GPU to ask. nvcc resolves this name itself, so it fits any toolkit.
    set(CMAKE_CUDA_ARCHITECTURES all-major CACHE STRING "GPU architectures to build native code for")
  endif()
  enable_language(CUDA)
  find_package(CUDAToolkit 12 REQUIRED)
endif()

set(GPUMUSTER_HAS_KOKKOS OFF)
if(GPUMUSTER_KOKKOS)
  include(KokkosTarget)
endif()

if(NOT GPUMUSTER_HAS_CUDA AND NOT GPUMUSTER_HAS_KOKKOS)
  message(FATAL_ERROR "gpumuster needs CUDA or Kokkos. Put nvcc on the PATH, or set Kokkos_ROOT.")
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3 REQUIRED COMPONENTS CXX)
# The first that can count a dataset's written chunks.
find_package(HDF5 1.10.5 REQUIRED COMPONENTS C)
find_package(CLI11 2 REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2)

# Only their headers are built in. The libraries are loaded at run time.
macro(gpumuster_find_port_library name module oldest)
  string(TOUPPER ${module} option)
  set(GPUMUSTER_HAS_${option} OFF)
  if(GPUMUSTER_${option})
    pkg_check_modules(${module} QUIET ${module}>=${oldest})
    if(${module}_FOUND)
      set(GPUMUSTER_HAS_${option} ON)
    elseif(NOT GPUMUSTER_${option} STREQUAL "AUTO")
      message(FATAL_ERROR "${name} ${oldest} or later was not found. Add its prefix to CMAKE_PREFIX_PATH.")
    endif()
  endif()
endmacro()
gpumuster_find_port_library(UCX ucx 1.10)
gpumuster_find_port_library(libfabric libfabric 1.14)

# Not every distribution has it. Without it, only gpumuster-analyze and gpumuster-job read a site file.
find_path(GPUMUSTER_TOML_HEADERS toml++/toml.h)
set(GPUMUSTER_HAS_TOML OFF)
if(GPUMUSTER_TOML_HEADERS)
  set(GPUMUSTER_HAS_TOML ON)
endif()

message(STATUS "gpumuster: CUDA ${GPUMUSTER_HAS_CUDA}, toml++ ${GPUMUSTER_HAS_TOML}, UCX ${GPUMUSTER_HAS_UCX}, libfabric ${GPUMUSTER_HAS_LIBFABRIC}, Kokkos ${GPUMUSTER_HAS_KOKKOS} ${Kokkos_DEVICES}")
