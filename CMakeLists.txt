cmake_minimum_required(VERSION 3.22)
project(lockstep VERSION 0.1.0 LANGUAGES C CXX)

option(LOCKSTEP_MPI "Build the MPI targets, where MPI is found" ON)
option(LOCKSTEP_CUDA "Build the GPU targets, where nvcc is found" ON)
option(LOCKSTEP_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(LOCKSTEP_WERROR "Treat warnings as errors" OFF)

include(cmake/options.cmake)
include(cmake/sources.cmake)
include(cmake/dependencies.cmake)
include(cmake/mpi.cmake)
include(cmake/cuda.cmake)
include(cmake/tests.cmake)

# All that a user needs, without the tests.
add_custom_target(product)

function(lockstep_install_module name)
  # Or CMake leaves an empty entry in its search path, and it loads libraries from the working folder.
  set_target_properties(${name} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  if(PROJECT_IS_TOP_LEVEL)
    install(TARGETS ${name} DESTINATION lib/lockstep)
  endif()
endfunction()

# The simulator's machine needs no CUDA, so the sanitizers and the fuzzer get it too.
if(LOCKSTEP_WITH_CUDA OR CMAKE_BUILD_TYPE STREQUAL Sanitize)
  add_subdirectory(simulator)
endif()
add_subdirectory(collectives)
add_subdirectory(trainers)
# The quick run of scripts/test-sanitizers sets this for the folders below, which take longest to compile.
if(LOCKSTEP_NO_SANITIZE)
  add_compile_options(-fno-sanitize=${LOCKSTEP_NO_SANITIZE})
endif()
add_subdirectory(properties)
add_subdirectory(harness)
add_subdirectory(examples)

include(cmake/package.cmake)
