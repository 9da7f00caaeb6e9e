# A project of your own that checks its all-reduce from GoogleTest. It takes an installed Lockstep,
# or with -DLOCKSTEP_URL=... fetches one with git and builds it.
cmake_minimum_required(VERSION 3.22)
project(my_allreduce C CXX)

if(LOCKSTEP_URL)
  include(FetchContent)
  FetchContent_Declare(lockstep GIT_REPOSITORY ${LOCKSTEP_URL} GIT_TAG main)
  FetchContent_MakeAvailable(lockstep)
else()
  find_package(lockstep 0.1 REQUIRED)
endif()
find_package(GTest REQUIRED)

add_executable(my_tests my_tests.cpp)
target_link_libraries(my_tests PRIVATE lockstep::gtest GTest::gtest_main)
set_target_properties(my_tests PROPERTIES POSITION_INDEPENDENT_CODE ON)
enable_testing()
add_test(NAME my_tests COMMAND my_tests)

add_library(my_schedule MODULE ../chain_schedule.cpp)
target_link_libraries(my_schedule PRIVATE lockstep::headers)
target_compile_definitions(my_tests PRIVATE MY_SCHEDULE="$<TARGET_FILE:my_schedule>")
add_dependencies(my_tests my_schedule)

find_package(MPI COMPONENTS C)
if(MPI_C_FOUND)
  add_library(my_allreduce SHARED ../ring_allreduce.c)
  target_link_libraries(my_allreduce PUBLIC MPI::MPI_C)
  target_link_libraries(my_tests PRIVATE my_allreduce)
  target_compile_definitions(my_tests PRIVATE WITH_MPI OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
endif()

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  add_library(my_cuda_plugin MODULE ../cuda_plugin.cu)
  target_link_libraries(my_cuda_plugin PRIVATE lockstep::headers)
  # The library holds PTX with source lines, and loads the CUDA runtime as a shared library.
  set_target_properties(my_cuda_plugin PROPERTIES CUDA_ARCHITECTURES 90 CUDA_RUNTIME_LIBRARY Shared)
  target_compile_options(my_cuda_plugin PRIVATE -lineinfo)
endif()
