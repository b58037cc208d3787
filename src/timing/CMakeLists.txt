gpumuster_folder(
  SOURCES case.cpp
          exchange_harness.cpp
          flow_harness.cpp
          harness.cpp
          measurement.cpp
          nvtx_range.cpp
          stopping.cpp
          team_harness.cpp
  USES cluster device nccl record)
