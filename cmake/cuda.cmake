# Sets LOCKSTEP_WITH_CUDA where there is an nvcc, and LOCKSTEP_WITH_NCCL where there is NCCL too.
if(NOT LOCKSTEP_CUDA)
  return()
endif()

find_program(LOCKSTEP_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
  PATH_SUFFIXES bin)
if(NOT CMAKE_CUDA_COMPILER AND NOT LOCKSTEP_NVCC)
  return()
elseif(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${LOCKSTEP_NVCC})
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  # Newer GPUs compile sm_90's PTX as they load it.
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
endif()
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
  message(WARNING "The GPU targets need CUDA 12 or later, and are left out")
  return()
endif()
find_package(CUDAToolkit REQUIRED)
set(LOCKSTEP_WITH_CUDA ON)

# Device code keeps to C++17, since CMake 3.25.1 cannot ask nvcc for more.
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
# With no fused multiply-add, a GPU rounds as the host does.
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false>"
  "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${LOCKSTEP_WERROR}>>:--Werror=all-warnings>")

find_path(LOCKSTEP_NCCL_HEADERS nccl.h HINTS ENV NCCL_HOME ${CUDAToolkit_INCLUDE_DIRS}
  PATH_SUFFIXES include)
find_library(LOCKSTEP_NCCL_LIBRARY nccl HINTS ENV NCCL_HOME ${CUDAToolkit_LIBRARY_DIR}
  PATH_SUFFIXES lib lib64)
if(LOCKSTEP_NCCL_HEADERS AND LOCKSTEP_NCCL_LIBRARY)
  set(LOCKSTEP_WITH_NCCL ON)
  get_filename_component(LOCKSTEP_NCCL_FOLDER ${LOCKSTEP_NCCL_LIBRARY} DIRECTORY)
endif()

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
