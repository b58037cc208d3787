# The rules stand in the Python package, which must install by itself. The program holds a copy.
set(rules_file ${PROJECT_SOURCE_DIR}/analysis/gpumuster/health_rules.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${rules_file})
file(READ ${rules_file} rules_text)
configure_file(rules_text.cpp.in ${PROJECT_BINARY_DIR}/generated/rules_text.cpp @ONLY)

gpumuster_folder(
  SOURCES architectures.cpp
          rules.cpp
          ${PROJECT_BINARY_DIR}/generated/rules_text.cpp
  USES base
  LIBRARIES nlohmann_json::nlohmann_json)
