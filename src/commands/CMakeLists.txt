gpumuster_folder(
  SOURCES audit.cpp
          bind.cpp
          check.cpp
          gpu_list.cpp
          list.cpp
          program.cpp
          reduce.cpp
          run.cpp
  USES job site
  LIBRARIES reduce)
