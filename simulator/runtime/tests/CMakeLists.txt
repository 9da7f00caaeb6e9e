add_library(runtime_test_kernels OBJECT kernels.cu)
target_link_libraries(runtime_test_kernels PUBLIC lockstep_cuda_headers)
target_compile_options(runtime_test_kernels PRIVATE --default-stream=per-thread)
set_target_properties(runtime_test_kernels PROPERTIES CUDA_ARCHITECTURES 90-virtual)

# These two are built as a user would build them, against the real runtime.
add_library(without_ptx MODULE without_ptx.cu)
set_target_properties(without_ptx PROPERTIES CUDA_ARCHITECTURES 90-real CUDA_RUNTIME_LIBRARY Shared)
add_library(static_runtime MODULE static_runtime.c)
target_link_libraries(static_runtime PRIVATE CUDA::cudart_static)

lockstep_add_tests(runtime_tests FOLDERS .
  LIBRARIES runtime_test_kernels lockstep_cudart lockstep_cuda_driver ${CMAKE_DL_LIBS})
set_target_properties(runtime_tests PROPERTIES CUDA_RUNTIME_LIBRARY None)
target_compile_definitions(runtime_tests PRIVATE
  LOCKSTEP_SIMULATOR="$<TARGET_FILE:lockstep-simulator>"
  LOCKSTEP_WITHOUT_PTX="$<TARGET_FILE:without_ptx>"
  LOCKSTEP_STATIC_RUNTIME="$<TARGET_FILE:static_runtime>")
add_dependencies(runtime_tests lockstep-simulator without_ptx static_runtime)
