if(LOCKSTEP_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  include(GoogleTest)
endif()

# Builds the .cpp files in FOLDERS into one test program.
function(lockstep_add_tests name)
  if(NOT LOCKSTEP_TESTS)
    return()
  endif()
  cmake_parse_arguments(ARG "" "" "FOLDERS;LIBRARIES" ${ARGN})
  add_executable(${name})
  foreach(folder IN LISTS ARG_FOLDERS)
    lockstep_add_folders(${name} ${folder})
  endforeach()
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} GTest::gmock GTest::gtest_main rapidcheck)
  target_compile_definitions(${name} PRIVATE LOCKSTEP_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # The code under test is optimised; optimising the tests would only double their build time.
  target_compile_options(${name} PRIVATE -O0)
  # Tests take turns, because many of them start several ranks or measure time. The one exception
  # keeps a single core busy for minutes, so it runs beside the first tests, which need only one.
  set(alongside StandIn.EveryRowOfGpuCheck*)
  set(properties TIMEOUT 900 ENVIRONMENT RC_PARAMS=seed=1)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST TEST_FILTER -${alongside}
    PROPERTIES ${properties} RESOURCE_LOCK cores)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST TEST_FILTER ${alongside}
    PROPERTIES ${properties})
endfunction()
