gpumuster_folder(
  SOURCES flow_rates.cpp
          narrowing.cpp
          retests.cpp
          schedule.cpp
          switch_retests.cpp
  USES network rules)
