add_library(lockstep_collectives STATIC)
lockstep_add_folders(lockstep_collectives support types causes reduce core backends/threads
  backends/plugin)
lockstep_add_folders(lockstep_collectives schedules schedules/algorithms prover msccl kernels)
target_include_directories(lockstep_collectives PUBLIC ${PROJECT_SOURCE_DIR} include)
target_link_libraries(lockstep_collectives
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads ${XXHASH_LIBRARY} ${CMAKE_DL_LIBS}
  PRIVATE ${DW_LIBRARY} hwy::hwy pugixml
    $<IF:$<TARGET_EXISTS:utf8cpp::utf8cpp>,utf8cpp::utf8cpp,utf8cpp>)
# An element type or a collective that a switch leaves out is an error in every build.
target_compile_options(lockstep_collectives PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-Werror=switch>)
set_source_files_properties(reduce/reduce.cpp kernels/ordering.cpp PROPERTIES
  COMPILE_OPTIONS "${LOCKSTEP_VECTORISE}")
# Processors whose best instruction set is one of these are too rare to be worth the compile time.
set_source_files_properties(reduce/vector_reduce.cpp PROPERTIES
  COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL)")

# Object libraries, so that the linker keeps the MPI functions that only a user's library calls.
foreach(flavour IN LISTS LOCKSTEP_MPI_FLAVOURS)
  add_library(lockstep_${flavour} OBJECT)
  lockstep_add_folders(lockstep_${flavour} backends/mpi)
  target_link_libraries(lockstep_${flavour} PUBLIC lockstep_collectives mpi::${flavour})
endforeach()

if(LOCKSTEP_WITH_CUDA)
  add_subdirectory(backends/gpu)
endif()
if(LOCKSTEP_STAND_IN_DIR)
  add_subdirectory(tests/nccl_stand_in)
endif()

lockstep_add_tests(collectives_tests FOLDERS tests LIBRARIES lockstep_collectives Eigen3::Eigen)
