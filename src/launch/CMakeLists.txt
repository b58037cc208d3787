gpumuster_folder(
  SOURCES allocation.cpp
          assigned_gpus.cpp
          binding.cpp
          host_list.cpp
          launch.cpp
          layout.cpp
          numa.cpp
          placement.cpp
  USES host_kernels record
  LIBRARIES PkgConfig::hwloc)
