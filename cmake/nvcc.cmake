# Sets `problem` to the reason why this compiler cannot build the GPU targets, or to nothing. Sets
# `architectures` to those to build for by default.
function(lockstep_try_nvcc nvcc problem architectures)
  set(${problem} "" PARENT_SCOPE)
  # Any other GPU must compile sm_90's PTX as it loads it, which takes many seconds.
  set(${architectures} 80-real 90 PARENT_SCOPE)
  execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE text ERROR_QUIET RESULT_VARIABLE failed)
  if(failed)
    set(${problem} "${nvcc} does not run" PARENT_SCOPE)
    return()
  elseif(NOT text MATCHES "release ([0-9]+\\.[0-9]+)")
    # The user has chosen some other compiler for CUDA.
    return()
  elseif(CMAKE_MATCH_1 VERSION_LESS 12)
    set(${problem} "they need CUDA 12 or later, and ${nvcc} is ${CMAKE_MATCH_1}" PARENT_SCOPE)
    return()
  elseif(CMAKE_MATCH_1 VERSION_GREATER_EQUAL 12.8)
    set(${architectures} 80-real 90 100-real 120-real PARENT_SCOPE)
  endif()

  # CUDA's headers refuse a host compiler that is newer than they know.
  separate_arguments(flags NATIVE_COMMAND "$ENV{CUDAFLAGS} ${CMAKE_CUDA_FLAGS}")
  if(NOT "$ENV{CUDAHOSTCXX}" STREQUAL "")
    list(APPEND flags -ccbin "$ENV{CUDAHOSTCXX}")
  elseif(CMAKE_CUDA_HOST_COMPILER)
    list(APPEND flags -ccbin ${CMAKE_CUDA_HOST_COMPILER})
  endif()
  execute_process(COMMAND ${nvcc} ${flags} -E -x cu /dev/null
    OUTPUT_QUIET ERROR_VARIABLE text RESULT_VARIABLE failed)
  if(failed)
    set(${problem} "${nvcc} cannot compile an empty file:\n${text}" PARENT_SCOPE)
  endif()
endfunction()
