# The benchmarks, in the order in which they run. NAME.cpp defines NAME_benchmark().
# A name that ends in :cuda is left out of a build without CUDA.
set(benchmarks
  startup:cuda
  launch:cuda
  sync:cuda
  sum
  dot
  scan
  texture:cuda
  constant:cuda
  transfer:cuda
  compute:cuda
  # While the GPU is still hot.
  sm:cuda
  overlap:cuda
  pulse:cuda
  host_memory
  allreduce
  link
  scaling
  # Last, because copies to the device run at half speed for 0.4 s after that much memory is freed.
  memory:cuda
  # Work between GPUs runs after all else, so that a hang in it costs nothing more.
  pairs:cuda
  nccl:cuda)

gpumuster_folder(
  SOURCES benchmark.cpp
          exchange_cases.cpp
          gpu_memory.cpp
          multiprocessor_work.cpp
          nccl_reduction.cpp
          plan.cpp
          reduction.cpp
          soak_plan.cpp
          vector_cases.cpp
  USES locate record timing transport)

if(GPUMUSTER_HAS_CUDA)
  target_sources(benchmarks PRIVATE product_work.cpp)
else()
  list(FILTER benchmarks EXCLUDE REGEX ":cuda$")
endif()
list(TRANSFORM benchmarks REPLACE ":cuda$" "")
foreach(name IN LISTS benchmarks)
  target_sources(benchmarks PRIVATE ${name}.cpp)
  string(APPEND declarations "Benchmark ${name}_benchmark();\n")
  string(APPEND calls "${name}_benchmark(), ")
endforeach()
configure_file(catalog.cpp.in ${PROJECT_BINARY_DIR}/generated/catalog.cpp @ONLY)
target_sources(benchmarks PRIVATE ${PROJECT_BINARY_DIR}/generated/catalog.cpp)
