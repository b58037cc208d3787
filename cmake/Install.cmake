include(CMakePackageConfigHelpers)

if(SKBUILD)
  # In the wheel, the `gpumuster` on the PATH finds the libraries and then starts this one.
  install(TARGETS ${GPUMUSTER_PROGRAMS} DESTINATION gpumuster_native/bin)
  if(GPUMUSTER_LICENSES_INSIDE)
    install(DIRECTORY ${GPUMUSTER_LICENSES_INSIDE}/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/inside)
  endif()
  set(prefix ${SKBUILD_DATA_DIR}/)
else()
  # Libraries from a cluster's modules are found again without the modules loaded.
  set_target_properties(${GPUMUSTER_PROGRAMS} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${GPUMUSTER_PROGRAMS})
  set(prefix "")
endif()

install(FILES CHANGELOG.md LICENSE README.md DESTINATION ${prefix}${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${prefix}${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY jobs/ DESTINATION ${prefix}${CMAKE_INSTALL_DATADIR}/gpumuster/jobs USE_SOURCE_PERMISSIONS
        PATTERN quickstart.sh EXCLUDE PATTERN setup.sh EXCLUDE)
if(SKBUILD)
  return()
endif()

set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/gpumuster)
install(DIRECTORY kernels/include/ TYPE INCLUDE)
install(TARGETS grid_reduce EXPORT gpumuster INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT gpumuster NAMESPACE gpumuster:: FILE gpumusterConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(gpumusterConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/gpumusterConfigVersion.cmake DESTINATION ${package_folder})

set(CPACK_GENERATOR TGZ)
include(CPack)
