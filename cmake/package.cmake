# What other projects use: lockstep::lockstep, lockstep::headers and lockstep::gtest.
add_library(lockstep_headers INTERFACE)
add_library(lockstep::headers ALIAS lockstep_headers)
target_compile_features(lockstep_headers INTERFACE cxx_std_17)
target_include_directories(lockstep_headers INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/collectives/include> $<INSTALL_INTERFACE:include>)

add_library(lockstep_gtest INTERFACE)
add_library(lockstep::gtest ALIAS lockstep_gtest)
add_dependencies(lockstep_gtest product)
target_link_libraries(lockstep_gtest INTERFACE lockstep_headers ${CMAKE_DL_LIBS})
target_include_directories(lockstep_gtest INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/harness/include>)
target_compile_definitions(lockstep_gtest INTERFACE
  "LOCKSTEP_PROGRAM=\"$<TARGET_FILE:lockstep::lockstep>\"")

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

# The folders are fixed, since the binary finds its modules from its own place.
set_target_properties(lockstep_headers PROPERTIES EXPORT_NAME headers)
set_target_properties(lockstep_gtest PROPERTIES EXPORT_NAME gtest)
install(TARGETS lockstep lockstep_headers lockstep_gtest EXPORT lockstep RUNTIME DESTINATION bin)
install(EXPORT lockstep NAMESPACE lockstep:: FILE lockstepConfig.cmake
  DESTINATION lib/cmake/lockstep)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(lockstepConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/lockstepConfigVersion.cmake DESTINATION lib/cmake/lockstep)
install(DIRECTORY collectives/include/ harness/include/ DESTINATION include)
install(DIRECTORY dashboards DESTINATION share/lockstep PATTERN tools EXCLUDE)
install(DIRECTORY docs examples DESTINATION share/doc/lockstep
  REGEX "examples/CMakeLists.txt" EXCLUDE)
install(FILES README.md LICENSE DESTINATION share/doc/lockstep)
install(FILES harness/cli/completion.bash DESTINATION share/bash-completion/completions
  RENAME lockstep)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Checks, proves and benchmarks all-reduce and other collectives")
set(CPACK_PACKAGE_CONTACT "The Lockstep project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The package depends on nothing of NVIDIA's, since it also serves machines with no GPU.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${LOCKSTEP_NCCL_FOLDER})
if(LOCKSTEP_WITH_CUDA)
  list(PREPEND CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${LOCKSTEP_MODULE_DIR}/sim)
endif()
set(launchers ${LOCKSTEP_MPI_FLAVOURS})
list(TRANSFORM launchers REPLACE openmpi openmpi-bin)
list(JOIN launchers ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
include(CPack)
