gpumuster_folder(
  SOURCES fabric.cpp
          flow_rates.cpp
          message_slots.cpp
          odd_ports.cpp
          port_driver.cpp
          port_roles.cpp
          retests.cpp
          rounds.cpp
          schedule.cpp
          switch_retests.cpp
  USES cluster evidence record rules timing
  LIBRARIES ${CMAKE_DL_LIBS})

if(GPUMUSTER_HAS_UCX)
  target_sources(network PRIVATE ucx_library.cpp ucx_port.cpp)
  target_include_directories(network SYSTEM PRIVATE ${ucx_INCLUDE_DIRS})
  # A build for other machines gives the bare name, which their loaders look for.
  if(NOT GPUMUSTER_UCX_LIBRARY)
    set(GPUMUSTER_UCX_LIBRARY ${ucx_LIBDIR}/libucp.so.0)
  endif()
  set_property(SOURCE ucx_library.cpp PROPERTY
               COMPILE_DEFINITIONS GPUMUSTER_UCX_LIBRARY="${GPUMUSTER_UCX_LIBRARY}")
endif()
