gpumuster_folder(
  SOURCES message_slots.cpp
          port_driver.cpp
  USES evidence network timing
  LIBRARIES ${CMAKE_DL_LIBS})

if(GPUMUSTER_HAS_UCX)
  target_sources(transport PRIVATE ucx_library.cpp ucx_port.cpp)
  target_include_directories(transport SYSTEM PRIVATE ${ucx_INCLUDE_DIRS})
  # A build for other machines gives the bare name, which their loaders look for.
  if(NOT GPUMUSTER_UCX_LIBRARY)
    set(GPUMUSTER_UCX_LIBRARY ${ucx_LIBDIR}/libucp.so.0)
  endif()
  set_property(SOURCE ucx_library.cpp PROPERTY
               COMPILE_DEFINITIONS GPUMUSTER_UCX_LIBRARY="${GPUMUSTER_UCX_LIBRARY}")
endif()
