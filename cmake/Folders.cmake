# One target for each folder. A target sees the headers of its own folder and of those that it
# uses, and no others, so an include against the direction does not compile.

# Links this folder into an include root of its own, and gives that root to the target's users.
function(gpumuster_export_headers target)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(root ${PROJECT_BINARY_DIR}/headers/${target})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${root})
endfunction()

# Compiles each of these headers by itself, as that target sees it. One with a source file of its
# name is that file's first include, and needs no more.
function(gpumuster_check_headers target)
  if(NOT GPUMUSTER_TESTS OR GPUMUSTER_SANITIZE)
    return()
  endif()
  # The caller may have a variable of this name.
  set(sources "")
  foreach(header IN LISTS ARGN)
    cmake_path(REMOVE_EXTENSION header OUTPUT_VARIABLE stem)
    if(NOT EXISTS ${stem}.cpp AND NOT EXISTS ${stem}.cu)
      file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${header})
      string(REGEX REPLACE "cuh$" "cuh.cu" source ${PROJECT_BINARY_DIR}/header-checks/${name})
      string(REGEX REPLACE "hpp$" "hpp.cpp" source ${source})
      file(CONFIGURE OUTPUT ${source} CONTENT "#include \"${name}\"\n")
      list(APPEND sources ${source})
    endif()
  endforeach()
  if(sources)
    add_library(${target}_headers OBJECT ${sources})
    set_target_properties(${target}_headers PROPERTIES UNITY_BUILD OFF)
    target_link_libraries(${target}_headers PRIVATE $<TARGET_PROPERTY:${target},LINK_LIBRARIES>)
    target_include_directories(${target}_headers PRIVATE $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
  endif()
endfunction()

# gpumuster_folder(SOURCES ... USES FOLDER... LIBRARIES ...) makes the target with this folder's name.
function(gpumuster_folder)
  cmake_parse_arguments(PARSE_ARGV 0 folder "" "" "SOURCES;USES;LIBRARIES")
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME target)
  add_library(${target} STATIC ${folder_SOURCES})
  target_link_libraries(${target} PUBLIC ${folder_USES} PRIVATE ${folder_LIBRARIES})
  gpumuster_export_headers(${target})
  file(GLOB headers CONFIGURE_DEPENDS *.hpp)
  gpumuster_check_headers(${target} ${headers})
endfunction()

# From 3.31 on, CMake would put CUDA files into a unity build too. Their private names collide, and
# they take longest, so they are better compiled side by side.
function(gpumuster_compile_cuda_files_apart folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "^[^/].*[.]cu$")
    list(TRANSFORM sources PREPEND ${folder}/)
    set_property(SOURCE ${sources} DIRECTORY ${folder} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
  endforeach()
  get_directory_property(inner DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(each IN LISTS inner)
    gpumuster_compile_cuda_files_apart(${each})
  endforeach()
endfunction()
