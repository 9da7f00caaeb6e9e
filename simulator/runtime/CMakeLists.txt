# Our libcudart and libcuda have the real ones' names, so they keep to a folder of their own. Only a
# program that is linked with them, or that is told of that folder, ever loads them.
set(folder ${LOCKSTEP_MODULE_DIR}/sim)
set(generated ${CMAKE_CURRENT_BINARY_DIR})
find_path(LOCKSTEP_CUDA_HEADERS cuda.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH REQUIRED)

# Writes a line to `file` for each match of `pattern` in `text`. `line` holds \1 for its first group.
function(lockstep_write_lines file text pattern line)
  string(REGEX MATCHALL "${pattern}" lines "${text}")
  if(NOT lines)
    message(FATAL_ERROR "The CUDA toolkit has nothing like '${pattern}', which ${file} needs")
  endif()
  list(TRANSFORM lines REPLACE "${pattern}" "${line}")
  list(REMOVE_DUPLICATES lines)
  list(JOIN lines "\n" content)
  file(CONFIGURE OUTPUT ${generated}/${file} CONTENT "${content}\n")
endfunction()

# The names of functions and errors come from the toolkit, so that none is ever missing.
execute_process(COMMAND ${CMAKE_NM} --dynamic --defined-only ${CUDA_cudart_LIBRARY}
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
file(READ ${LOCKSTEP_CUDA_HEADERS}/driver_types.h types)
file(READ ${LOCKSTEP_CUDA_HEADERS}/cuda.h driver)
string(REGEX REPLACE "__CUDA_API_PTSZ\\((cu[A-Za-z0-9_]+)\\)" "\\1_ptsz\n" driver "${driver}")
string(REGEX REPLACE "__CUDA_API_PTDS\\((cu[A-Za-z0-9_]+)\\)" "\\1_ptds\n" per_thread "${driver}")
string(REGEX REPLACE "_pt(sz|ds)\n" "\n" plain "${per_thread}")
set(name "[A-Za-z0-9_]+")
lockstep_write_lines(runtime_functions.inc "${symbols}" " T (_*cuda${name})" "LOCKSTEP_FUNCTION(\\1)")
lockstep_write_lines(driver_functions.inc "${per_thread}${plain}" " (cu[A-Z]${name})[(\n]"
  "LOCKSTEP_FUNCTION(\\1)")
lockstep_write_lines(runtime_errors.inc "${types}" "\n +(cudaSuccess|cudaError${name}) += +[0-9]"
  "LOCKSTEP_ERROR(\\1)")
lockstep_write_lines(driver_errors.inc "${driver}" "\n +(CUDA_SUCCESS|CUDA_ERROR_${name}) += +[0-9]"
  "LOCKSTEP_ERROR(\\1)")
configure_file(exports.map.in exports.map @ONLY)

function(lockstep_add_cuda_library target name version functions)
  add_library(${target} SHARED refusals/refusals.cpp)
  target_compile_definitions(${target} PRIVATE LOCKSTEP_FUNCTIONS="${functions}")
  target_include_directories(${target} PRIVATE ${generated})
  target_link_libraries(${target} PUBLIC lockstep_cuda_headers)
  # Its calls of its own functions must not reach another copy of CUDA's runtime.
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version}
    LIBRARY_OUTPUT_DIRECTORY ${folder} INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH_USE_LINK_PATH OFF)
  add_dependencies(product ${target})
  if(PROJECT_IS_TOP_LEVEL)
    install(TARGETS ${target} DESTINATION lib/lockstep/sim)
  endif()
endfunction()
set_source_files_properties(refusals/refusals.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)

lockstep_add_cuda_library(lockstep_cudart cudart ${CUDAToolkit_VERSION_MAJOR} runtime_functions.inc)
lockstep_add_folders(lockstep_cudart . api)
# It spends its time waiting for the server, so optimising it further would just slow the build.
target_compile_options(lockstep_cudart PRIVATE $<$<CONFIG:Release>:-Og>)
target_link_options(lockstep_cudart PRIVATE LINKER:--version-script=${generated}/exports.map)
target_link_libraries(lockstep_cudart PRIVATE lockstep_server Boost::headers ${CMAKE_DL_LIBS})

lockstep_add_cuda_library(lockstep_cuda_driver cuda 1 driver_functions.inc)
lockstep_add_folders(lockstep_cuda_driver driver)

# Each of the two needs the other, so that whichever is loaded first keeps the real other one out.
# CMake allows no such circle, so the driver is linked with an empty library of the runtime's soname.
file(CONFIGURE OUTPUT ${generated}/empty.c CONTENT "typedef int nothing;\n")
add_library(lockstep_cudart_name SHARED ${generated}/empty.c)
set_target_properties(lockstep_cudart_name PROPERTIES NO_SONAME ON)
target_link_options(lockstep_cudart_name PRIVATE
  LINKER:-soname,libcudart.so.${CUDAToolkit_VERSION_MAJOR})
target_link_libraries(lockstep_cuda_driver PRIVATE -Wl,--no-as-needed lockstep_cudart_name)
target_link_libraries(lockstep_cudart PRIVATE -Wl,--no-as-needed lockstep_cuda_driver)

if(LOCKSTEP_TESTS)
  add_subdirectory(tests)
endif()
