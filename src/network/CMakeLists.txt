gpumuster_folder(
  SOURCES fabric.cpp
          odd_ports.cpp
          port_roles.cpp
          rounds.cpp
  USES evidence launch record)
