gpumuster_folder(
  SOURCES components.cpp
          gpu.cpp
          record.cpp
          sources.cpp
          team_faults.cpp
  USES base rules)
