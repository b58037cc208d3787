# PTX for the oldest architecture that the toolkit knows, which any GPU compiles when it loads it.
add_library(ptx_series OBJECT series.cu)
target_compile_definitions(ptx_series PRIVATE GPUMUSTER_PTX_ONLY)
if(CUDAToolkit_VERSION VERSION_LESS 13)
  set_target_properties(ptx_series PROPERTIES CUDA_ARCHITECTURES 60-virtual)
  target_compile_options(ptx_series PRIVATE -Wno-deprecated-gpu-targets)
else()
  set_target_properties(ptx_series PROPERTIES CUDA_ARCHITECTURES 75-virtual)
endif()

add_executable(gpumuster-mistakes designs.cpp kernels.cu main.cpp order.cpp series.cu starts.cpp timers.cpp)
target_link_libraries(gpumuster-mistakes PRIVATE base cuda_kernels grid_reduce ptx_series)
