add_library(stand_in_cuda SHARED fibers.cpp memory.cpp runtime.cpp)
target_link_libraries(stand_in_cuda PUBLIC lockstep_cuda_headers)

add_library(stand_in_nccl SHARED nccl.cpp)
target_link_libraries(stand_in_nccl PUBLIC stand_in_cuda)
set_target_properties(stand_in_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2)

set_target_properties(stand_in_cuda stand_in_nccl PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${LOCKSTEP_STAND_IN_DIR}/lib)
