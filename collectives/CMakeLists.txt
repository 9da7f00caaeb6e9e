add_library(lockstep_collectives STATIC
  activity.cpp
  algorithm.cpp
  algorithms/halving_doubling.cpp
  algorithms/hierarchical.cpp
  algorithms/recursive_doubling.cpp
  algorithms/ring.cpp
  algorithms/root.cpp
  algorithms/tree.cpp
  capabilities.cpp
  communicator.cpp
  element.cpp
  executor.cpp
  fold.cpp
  kernels/host.cpp
  kernels/kernel.cpp
  kernels/ordering.cpp
  kernels/prover.cpp
  kernels/recording.cpp
  longest_path.cpp
  memory.cpp
  msccl/lowering.cpp
  msccl/program.cpp
  msccl/progress.cpp
  msccl/prover.cpp
  msccl/races.cpp
  msccl/reader.cpp
  msccl/wiring.cpp
  plugin.cpp
  prover/postcondition.cpp
  prover/proof.cpp
  prover/prover.cpp
  prover/rendezvous.cpp
  prover/step_rules.cpp
  prover/symbolic_memory.cpp
  prover/trace.cpp
  prover/trees.cpp
  reduce.cpp
  schedule.cpp
  schedule_source.cpp
  shared_library.cpp
  support/files.cpp
  support/json_field.cpp
  support/text.cpp
  support/time_text.cpp
  thread_team.cpp
  thread_transport.cpp)
target_include_directories(lockstep_collectives PUBLIC ${PROJECT_SOURCE_DIR} include)
target_link_libraries(lockstep_collectives
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads ${XXHASH_LIBRARY} ${CMAKE_DL_LIBS}
  PRIVATE hwy::hwy pugixml)
set_source_files_properties(reduce.cpp kernels/ordering.cpp PROPERTIES
  COMPILE_OPTIONS "${LOCKSTEP_VECTORISE}")
# Each algorithm gives its own functions the same names.
file(GLOB algorithms algorithms/*.cpp)
set_source_files_properties(${algorithms} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Processors with these and without AVX2 are too rare to be worth their compile time.
set_source_files_properties(fold.cpp PROPERTIES
  COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL)")

# Object libraries, so that the linker keeps the MPI functions that only a user's library calls.
foreach(flavour IN LISTS LOCKSTEP_MPI_FLAVOURS)
  add_library(lockstep_${flavour} OBJECT
    mpi/communicators.cpp
    mpi/errors.cpp
    mpi/handles.cpp
    mpi/layer.cpp
    mpi/same_library.cpp
    mpi/session.cpp
    mpi/settings.cpp
    mpi/transport.cpp
    mpi/wrap_collectives.cpp
    mpi/wrap_completions.cpp
    mpi/wrap_mpi4.cpp
    mpi/wrap_transfers.cpp
    $<$<STREQUAL:${flavour},mpich>:mpi/yield.cpp>)
  target_link_libraries(lockstep_${flavour} PUBLIC lockstep_collectives mpi::${flavour})
endforeach()

if(LOCKSTEP_WITH_CUDA)
  add_subdirectory(gpu)
endif()
if(LOCKSTEP_STAND_IN_DIR)
  add_subdirectory(tests/stand_in)
endif()

lockstep_add_tests(collectives_tests
  SOURCES algorithms_test.cpp communicator_test.cpp kernel_test.cpp msccl_test.cpp prover_test.cpp reduce_test.cpp
    support_test.cpp
  LIBRARIES lockstep_collectives Eigen3::Eigen)
