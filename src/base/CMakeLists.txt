configure_file(build.hpp.in ${PROJECT_BINARY_DIR}/generated/build.hpp @ONLY)
set(commit_source ${PROJECT_BINARY_DIR}/generated/commit.cpp)
add_custom_target(commit BYPRODUCTS ${commit_source} COMMAND ${CMAKE_COMMAND}
  -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${commit_source} -P ${PROJECT_SOURCE_DIR}/cmake/WriteCommit.cmake)

gpumuster_folder(
  SOURCES inheritance.cpp
          spool.cpp
          statistics.cpp
          streams.cpp
          text.cpp
          ${commit_source}
  USES fmt::fmt Threads::Threads)
add_dependencies(base commit)
