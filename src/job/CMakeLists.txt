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
          peer_examination.cpp
          progress.cpp
          provenance.cpp
          rank_setup.cpp
          roll_call.cpp
          set_up_faults.cpp
          soak_runner.cpp
  USES benchmarks cli evidence output topology
  LIBRARIES hdf5)
