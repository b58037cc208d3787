# Describes the Kokkos inside conda-forge's Trilinos 12.18, which has no targets or version of its
# own. Debian's newer one needs glibc 2.34.
find_library(kokkos_library kokkoscore REQUIRED)
find_path(Kokkos_INCLUDE_DIRS Kokkos_Core.hpp REQUIRED)
add_library(Kokkos::kokkos SHARED IMPORTED)
set_target_properties(Kokkos::kokkos PROPERTIES IMPORTED_LOCATION ${kokkos_library}
                                                INTERFACE_COMPILE_DEFINITIONS KOKKOS_VERSION=20900)
set(Kokkos_DEVICES SERIAL)
