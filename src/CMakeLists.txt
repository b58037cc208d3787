# From the bottom up. A folder may use only those before it.
foreach(folder base rules record evidence health hdf5 reduce output device launch site cluster nccl
               timing topology network locate transport benchmarks audit cli job commands)
  add_subdirectory(${folder})
endforeach()

add_executable(gpumuster main.cpp)
target_link_libraries(gpumuster PRIVATE commands)
set(programs gpumuster)

if(GPUMUSTER_HAS_CUDA)
  add_subdirectory(probe)
  add_subdirectory(audit/mistakes)
  list(APPEND programs gpumuster-probe gpumuster-mistakes)
endif()

set(GPUMUSTER_PROGRAMS ${programs} PARENT_SCOPE)
