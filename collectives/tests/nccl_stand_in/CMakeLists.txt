add_library(stand_in_nccl SHARED collectives.cpp communicator.cpp groups.cpp links.cpp)
target_link_libraries(stand_in_nccl PUBLIC lockstep_cudart)
set_target_properties(stand_in_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2
  LIBRARY_OUTPUT_DIRECTORY ${LOCKSTEP_STAND_IN_DIR}/lib)
