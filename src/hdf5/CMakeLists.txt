gpumuster_folder(
  SOURCES handle.cpp
          writer.cpp
  USES base
  LIBRARIES HDF5::HDF5)
