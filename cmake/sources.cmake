# Most of a file's compile time goes on the headers and templates that its neighbours use too. So
# neighbouring files are compiled as one unit, and they must not share a private name.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC takes each included .cpp file for a header, and warns about its private types.
  string(APPEND CMAKE_CXX_FLAGS " -Wno-subobject-linkage")
endif()

# Adds the .cpp files in the folders to the target as one unit, except those that hold a main
# function. A unit should take about half a minute to compile, so that the cores share the work.
function(lockstep_add_folders target)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
  target_sources(${target} PRIVATE ${sources})
  string(MAKE_C_IDENTIFIER ${ARGV1} unit)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${unit})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()
