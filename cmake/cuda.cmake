# Sets LOCKSTEP_WITH_CUDA where there is an nvcc, and LOCKSTEP_WITH_NCCL where there is NCCL too.
if(NOT LOCKSTEP_CUDA)
  return()
endif()

find_program(LOCKSTEP_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
  PATH_SUFFIXES bin)
set(nvcc ${CMAKE_CUDA_COMPILER})
if(NOT nvcc)
  set(nvcc ${LOCKSTEP_NVCC})
endif()
if(NOT nvcc)
  return()
endif()
# The compiler is tried first, because enable_language stops the whole configure step if it fails.
include(${CMAKE_CURRENT_LIST_DIR}/nvcc.cmake)
lockstep_try_nvcc("${nvcc}" problem architectures)
if(problem)
  message(WARNING "The GPU targets are left out: ${problem}")
  return()
endif()
set(CMAKE_CUDA_COMPILER ${nvcc})
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES ${architectures})
endif()
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
set(LOCKSTEP_WITH_CUDA ON)

# Device code keeps to C++17, since CMake 3.25.1 cannot ask nvcc for more.
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
# With no fused multiply-add, a GPU rounds as the host does.
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>"
  "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${LOCKSTEP_WERROR}>>:--Werror=all-warnings>")

include(${CMAKE_CURRENT_LIST_DIR}/nccl.cmake)

add_library(lockstep_cuda_headers INTERFACE)
target_include_directories(lockstep_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS}
  $<$<BOOL:${LOCKSTEP_WITH_NCCL}>:${LOCKSTEP_NCCL_HEADERS}>)
target_include_directories(lockstep_cuda_headers INTERFACE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/collectives/include)

# The tests run the targets for real GPUs on the simulator and a stand-in for NCCL, in a tree of its
# own that is never installed.
if(LOCKSTEP_TESTS AND LOCKSTEP_WITH_NCCL)
  set(LOCKSTEP_STAND_IN_DIR ${PROJECT_BINARY_DIR}/stand-in)
endif()
