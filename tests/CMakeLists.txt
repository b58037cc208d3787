find_package(GTest REQUIRED)
include(GoogleTest)
# Test programs are listed when ctest runs, so that a build needs no driver.
set(CMAKE_GTEST_DISCOVER_TESTS_DISCOVERY_MODE PRE_TEST)

include_directories(${PROJECT_SOURCE_DIR})

add_library(fake-nvml MODULE fakes/nvml.cpp)
add_library(fake-nccl MODULE fakes/nccl.cpp)
target_link_libraries(fake-nccl PRIVATE fmt::fmt-header-only)
set_target_properties(fake-nvml fake-nccl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_library(fake-mishaps MODULE fakes/mishaps.cpp)
target_link_libraries(fake-mishaps PRIVATE MPI::MPI_CXX ${CMAKE_DL_LIBS})
set_target_properties(fake-mishaps PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_executable(fake-probe fakes/probe.cpp)
target_link_libraries(fake-probe PRIVATE child_process)
add_executable(gpumuster-faulty fakes/fake_benchmarks.cpp fakes/fake_links.cpp fakes/fake_stress.cpp
                                fakes/faulty_main.cpp)
target_link_libraries(gpumuster-faulty PRIVATE commands)

add_executable(gpumuster-scale tools/scale.cpp)
target_link_libraries(gpumuster-scale PRIVATE commands)

add_executable(gpumuster-rounds tools/rounds.cpp)
target_link_libraries(gpumuster-rounds PRIVATE benchmarks output)
if(GPUMUSTER_HAS_UCX)
  add_library(fake-verbs MODULE fakes/verbs.cpp)
  target_include_directories(fake-verbs SYSTEM PRIVATE ${ucx_INCLUDE_DIRS})
  target_link_libraries(fake-verbs PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(fake-verbs PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.cpp)
add_executable(unit-tests ${unit_tests})
target_link_libraries(unit-tests PRIVATE commands hdf5 HDF5::HDF5 GTest::gtest_main)
add_library(fake-mig-nvml MODULE fakes/mig_nvml.cpp)
add_dependencies(unit-tests fake-mig-nvml)
set_property(SOURCE unit/coverage_test.cpp PROPERTY
             COMPILE_DEFINITIONS FAKE_MIG_NVML="$<TARGET_FILE:fake-mig-nvml>")

add_executable(kernel-tests kernels/devices.cpp kernels/exact_test.cpp kernels/vector_test.cpp)
target_link_libraries(kernel-tests PRIVATE commands GTest::gtest)

if(GPUMUSTER_HAS_CUDA)
  target_sources(gpumuster-faulty PRIVATE fakes/gpu_faults.cpp fakes/oversized_launch.cu)
  target_sources(kernel-tests PRIVATE kernels/cuda_test.cpp kernels/grid_reduce_test.cu kernels/payload_test.cpp
                                      kernels/stress_test.cpp)
  target_link_libraries(kernel-tests PRIVATE grid_reduce)

  add_executable(stray-write tools/stray_write.cu)
  add_executable(bare-loops tools/bare_loops.cpp)
  target_link_libraries(bare-loops PRIVATE cuda_kernels fmt::fmt)
  find_path(GPUMUSTER_NCCL_HEADERS nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_library(GPUMUSTER_NCCL_LIBRARY NAMES nccl libnccl.so.2)
  if(GPUMUSTER_NCCL_HEADERS AND GPUMUSTER_NCCL_LIBRARY)
    add_executable(bare-nccl tools/bare_nccl.cpp)
    target_include_directories(bare-nccl SYSTEM PRIVATE ${GPUMUSTER_NCCL_HEADERS})
    target_link_libraries(bare-nccl PRIVATE base cuda_kernels MPI::MPI_CXX ${GPUMUSTER_NCCL_LIBRARY})
  endif()
  add_executable(conjugate-gradients ../examples/conjugate_gradients/main.cu)
  target_link_libraries(conjugate-gradients PRIVATE grid_reduce)
  add_test(NAME Example.ConjugateGradients COMMAND conjugate-gradients)
  set_tests_properties(Example.ConjugateGradients PROPERTIES SKIP_RETURN_CODE 77)

  find_file(GPUMUSTER_NVML_HEADER nvml.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)
  if(GPUMUSTER_NVML_HEADER)
    target_compile_definitions(unit-tests PRIVATE GPUMUSTER_NVML_HEADER="${GPUMUSTER_NVML_HEADER}")
  endif()
else()
  # These hold no CUDA, and run on the fakes.
  target_sources(gpumuster-faulty PRIVATE ../src/benchmarks/nccl.cpp ../src/benchmarks/pairs.cpp
                                          ../src/benchmarks/startup.cpp)
endif()

gtest_discover_tests(unit-tests)
gtest_discover_tests(kernel-tests NO_PRETTY_VALUES PROPERTIES RESOURCE_LOCK gpu)
