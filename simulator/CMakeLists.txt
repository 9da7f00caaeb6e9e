find_library(ZSTD_LIBRARY zstd REQUIRED)
find_library(LZ4_LIBRARY lz4 REQUIRED)

# The machine. It depends on nothing else in the project, and needs none of CUDA's headers.
add_library(lockstep_simulator STATIC)
lockstep_add_folders(lockstep_simulator arithmetic)
lockstep_add_folders(lockstep_simulator ptx program)
lockstep_add_folders(lockstep_simulator scheduler memory warps)
lockstep_add_folders(lockstep_simulator machine)
set_target_properties(lockstep_simulator PROPERTIES POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden)
target_include_directories(lockstep_simulator PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(lockstep_simulator PUBLIC fmt::fmt
  PRIVATE Boost::headers ${ZSTD_LIBRARY} ${LZ4_LIBRARY})

if(LOCKSTEP_TESTS)
  add_subdirectory(tests)
endif()
if(LOCKSTEP_WITH_CUDA)
  add_subdirectory(server)
  add_subdirectory(runtime)
  add_subdirectory(conformance)
endif()
