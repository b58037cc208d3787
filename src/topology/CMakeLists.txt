gpumuster_folder(
  SOURCES ibnetdiscover.cpp
          switch_paths.cpp
          topology_conf.cpp
          topology_file.cpp
  USES launch)
