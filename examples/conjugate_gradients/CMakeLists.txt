# cmake -S . -B build -DCMAKE_PREFIX_PATH=<where gpumuster is installed>
cmake_minimum_required(VERSION 3.23)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES all-major)
endif()
project(conjugate_gradients LANGUAGES CXX CUDA)

find_package(gpumuster REQUIRED)

add_executable(conjugate-gradients main.cu)
target_compile_features(conjugate-gradients PRIVATE cuda_std_17)
target_link_libraries(conjugate-gradients PRIVATE gpumuster::grid_reduce)
