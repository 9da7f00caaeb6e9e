add_library(lockstep_server STATIC)
lockstep_add_folders(lockstep_server .)
set_target_properties(lockstep_server PROPERTIES POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden)
target_link_libraries(lockstep_server PUBLIC lockstep_simulator Threads::Threads
  PRIVATE Boost::headers cereal::cereal)

add_executable(lockstep-simulator main.cpp)
target_link_libraries(lockstep-simulator PRIVATE lockstep_server)
set_target_properties(lockstep-simulator PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${LOCKSTEP_MODULE_DIR})
add_dependencies(product lockstep-simulator)
lockstep_install_module(lockstep-simulator)
