gpumuster_folder(
  SOURCES loading.cpp
          message_slots.cpp
          port_driver.cpp
          port_flow.cpp
          port_library.cpp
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

if(GPUMUSTER_HAS_LIBFABRIC)
  target_sources(transport PRIVATE libfabric_domain.cpp libfabric_endpoint.cpp libfabric_library.cpp libfabric_port.cpp)
  target_include_directories(transport SYSTEM PRIVATE ${libfabric_INCLUDE_DIRS})
  if(NOT GPUMUSTER_LIBFABRIC_LIBRARY)
    set(GPUMUSTER_LIBFABRIC_LIBRARY ${libfabric_LIBDIR}/libfabric.so.1)
  endif()
  target_compile_definitions(transport PRIVATE GPUMUSTER_LIBFABRIC_LIBRARY="${GPUMUSTER_LIBFABRIC_LIBRARY}"
                                               GPUMUSTER_LIBFABRIC_VERSION="${libfabric_VERSION}")
endif()
