gpumuster_folder(
  SOURCES attributes.cpp
          boxes.cpp
          conventions.cpp
          dataset.cpp
          numbers.cpp
          selection.cpp
          source_names.cpp
          sources.cpp
          storage.cpp
  USES hdf5
  LIBRARIES HDF5::HDF5)
