gpumuster_folder(
  SOURCES case_runner.cpp
          collector.cpp
          conclusion.cpp
          environment.cpp
          examine.cpp
          exchange_runner.cpp
          full_verdict.cpp
          job.cpp
          network_runner.cpp
          progress.cpp
          provenance.cpp
          rank_setup.cpp
          set_up_faults.cpp
  USES benchmarks cli evidence output
  LIBRARIES hdf5)
