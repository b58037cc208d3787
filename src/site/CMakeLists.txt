if(GPUMUSTER_HAS_TOML)
  gpumuster_folder(SOURCES site_file.cpp USES health launch)
  # As headers alone, so that the program needs no further library.
  target_include_directories(site SYSTEM PRIVATE ${GPUMUSTER_TOML_HEADERS})
else()
  gpumuster_folder(SOURCES no_toml.cpp USES health)
endif()
