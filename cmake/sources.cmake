# Most of a file's compile time goes on the headers and templates that its neighbours use too. So
# the files of one folder are compiled together, and they must not share a private name.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC takes each included .cpp file for a header, and warns about its private types.
  string(APPEND CMAKE_CXX_FLAGS " -Wno-subobject-linkage")
endif()

# Adds every .cpp file in the folders to the target, except the files that hold a main function.
function(lockstep_add_folders target)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
    target_sources(${target} PRIVATE ${sources})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
endfunction()
