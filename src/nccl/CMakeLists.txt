gpumuster_folder(
  SOURCES nccl_library.cpp
          nccl_log.cpp
          nccl_team.cpp
  USES cluster
  LIBRARIES ${CMAKE_DL_LIBS})
