# In a build that is otherwise not optimised: only an optimiser could change an exact sum's bits.
cmake_language(DEFER CALL set_property TARGET host_kernels kokkos_kernels APPEND PROPERTY COMPILE_OPTIONS -O2)
