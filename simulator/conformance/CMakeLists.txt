# Only the tests and scripts/gpu-check build these, so they are not installed.
add_library(conformance_cases OBJECT cases.cu main.cpp)
target_link_libraries(conformance_cases PUBLIC lockstep_cuda_headers)
target_compile_options(conformance_cases PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;-Xcompiler=-frounding-math>")

add_executable(conformance-cuda)
target_link_libraries(conformance-cuda PRIVATE conformance_cases)
add_executable(conformance-sim)
target_link_libraries(conformance-sim PRIVATE conformance_cases lockstep_cudart)
set_target_properties(conformance-sim PROPERTIES CUDA_RUNTIME_LIBRARY None)
# An RPATH comes before LD_LIBRARY_PATH, which might lead to the real runtime.
target_link_options(conformance-sim PRIVATE LINKER:--disable-new-dtags)
set_target_properties(conformance-cuda conformance-sim PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${LOCKSTEP_MODULE_DIR})
add_custom_target(conformance DEPENDS conformance-cuda conformance-sim)

if(LOCKSTEP_TESTS)
  add_test(NAME Conformance.TheSimulatorAgreesWithTheHost COMMAND conformance-sim)
  if(LOCKSTEP_STAND_IN_DIR)
    # The tests run scripts/gpu-check on that tree, where the simulator plays the real GPU too.
    set(folder ${LOCKSTEP_STAND_IN_DIR}/lib/lockstep)
    file(MAKE_DIRECTORY ${folder})
    foreach(name conformance-cuda conformance-sim)
      file(CREATE_LINK ${LOCKSTEP_MODULE_DIR}/conformance-sim ${folder}/${name} SYMBOLIC)
    endforeach()
  endif()
else()
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
