# The host side. It is linked with either CUDA's runtime or the simulator's.
add_library(lockstep_gpu STATIC buffer_rotation.cpp fused.cpp rank_context.cpp runtime.cpp
  stream_communicator.cpp stream_timing.cpp)
target_link_libraries(lockstep_gpu PUBLIC lockstep_collectives lockstep_cuda_headers)
if(LOCKSTEP_WITH_NCCL)
  target_sources(lockstep_gpu PRIVATE nccl.cpp nccl_buffer.cpp nccl_calls.cpp nccl_session.cpp)
  target_compile_definitions(lockstep_gpu PRIVATE LOCKSTEP_NCCL_FOLDER="${LOCKSTEP_NCCL_FOLDER}")
else()
  target_sources(lockstep_gpu PRIVATE no_nccl.cpp)
endif()

add_library(lockstep_kernels OBJECT elementwise.cu policy.cu)
target_link_libraries(lockstep_kernels PUBLIC lockstep_cuda_headers)

if(LOCKSTEP_TESTS)
  # A test reads the PTX that nvcc leaves here.
  target_compile_options(lockstep_kernels PRIVATE --keep --keep-dir=${CMAKE_CURRENT_BINARY_DIR})
endif()
