# Finds an installed Kokkos, and offers gpumuster_use_kokkos() for the targets that include it.

if(NOT GPUMUSTER_KOKKOS STREQUAL "AUTO")
  set(required REQUIRED)
endif()
find_package(Kokkos QUIET ${required})
if(NOT Kokkos_FOUND)
  return()
endif()
if(Kokkos_DEVICES MATCHES "HIP|SYCL|OPENMPTARGET|OPENACC|HPX")
  message(FATAL_ERROR "This Kokkos was built for ${CMAKE_MATCH_0}. Set Kokkos_ROOT to one for CUDA, "
                      "OpenMP, Threads or Serial, or set GPUMUSTER_KOKKOS=OFF.")
endif()
set(GPUMUSTER_HAS_KOKKOS ON)

# Debian's package names an include folder that does not exist.
if(Kokkos_INCLUDE_DIRS)
  set_property(TARGET Kokkos::kokkos PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${Kokkos_INCLUDE_DIRS})
endif()

set(GPUMUSTER_KOKKOS_ON_GPU OFF)
set(GPUMUSTER_KOKKOS_BACKEND Serial)
# Kokkos's default back end is the last of these that it was built with.
foreach(backend Threads OpenMP Cuda)
  string(TOUPPER ${backend} device)
  if(device IN_LIST Kokkos_DEVICES)
    set(GPUMUSTER_KOKKOS_BACKEND ${backend})
  endif()
endforeach()
if(GPUMUSTER_KOKKOS_BACKEND STREQUAL "Cuda")
  if(NOT GPUMUSTER_HAS_CUDA)
    message(FATAL_ERROR "This Kokkos was built for CUDA. Put nvcc on the PATH and leave GPUMUSTER_CUDA on.")
  endif()
  set(GPUMUSTER_KOKKOS_ON_GPU ON)
  string(REGEX MATCH "(KEPLER|MAXWELL|PASCAL|VOLTA|TURING|AMPERE|ADA|HOPPER|BLACKWELL)([0-9]+)" _ "${Kokkos_ARCH}")
  set(GPUMUSTER_KOKKOS_CAPABILITY ${CMAKE_MATCH_2})
endif()

function(gpumuster_use_kokkos target)
  target_link_libraries(${target} PRIVATE Kokkos::kokkos)
  # Kokkos 5 raises this by itself. Some releases of Kokkos 4 fail as C++20 under nvcc 13.
  set_target_properties(${target} PROPERTIES CXX_STANDARD 17 CUDA_STANDARD 17)
  if(Kokkos_COMPILE_LANGUAGE STREQUAL "CUDA")
    get_target_property(sources ${target} SOURCES)
    set_source_files_properties(${sources} PROPERTIES LANGUAGE CUDA SKIP_UNITY_BUILD_INCLUSION ON)
    set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES ${GPUMUSTER_KOKKOS_CAPABILITY})
  elseif(GPUMUSTER_KOKKOS_ON_GPU)
    # Kokkos hands these files to nvcc_wrapper, but not if ccache stands before the compiler.
    set_target_properties(${target} PROPERTIES CXX_COMPILER_LAUNCHER "")
  endif()
endfunction()
