if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The binary finds its workers and plug-ins beside it, in ../lib/lockstep.
set(LOCKSTEP_MODULE_DIR ${PROJECT_BINARY_DIR}/lib/lockstep)

# For libraries outside the system's folders, such as a cluster's own MPI.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# -O3 earns its compile time only in the few files that ask for it.
foreach(language C CXX)
  string(REPLACE "-O3" "-O2" CMAKE_${language}_FLAGS_RELEASE "${CMAKE_${language}_FLAGS_RELEASE}")
endforeach()
set(LOCKSTEP_VECTORISE $<$<NOT:$<CONFIG:Debug>>:-O3>)

set(flags
  -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wno-missing-field-initializers
  $<$<BOOL:${LOCKSTEP_WERROR}>:-Werror>
  # A fused multiply-add rounds differently in a loop's vector body and its tail.
  -ffp-contract=off)
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${flags}>")

# GCC 12 sees overlaps in std::string's own code (GCC bug 105329).
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  string(APPEND CMAKE_CXX_FLAGS " -Wno-restrict")
endif()
