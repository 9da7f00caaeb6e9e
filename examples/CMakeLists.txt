# Gloo's interface changes often. If the plug-in does not compile against the installed version, the
# build leaves it out and goes on.
if(Gloo_FOUND AND NOT DEFINED LOCKSTEP_GLOO_FITS)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  try_compile(LOCKSTEP_GLOO_FITS ${CMAKE_CURRENT_BINARY_DIR}/gloo_trial
    ${CMAKE_CURRENT_SOURCE_DIR}/gloo_plugin.cpp
    CMAKE_FLAGS -DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR}/collectives/include
    LINK_LIBRARIES gloo)
endif()

if(Gloo_FOUND AND LOCKSTEP_GLOO_FITS)
  add_library(gloo_plugin MODULE gloo_plugin.cpp)
  target_include_directories(gloo_plugin PRIVATE ${PROJECT_SOURCE_DIR}/collectives/include)
  target_link_libraries(gloo_plugin PRIVATE gloo)
  set_target_properties(gloo_plugin PROPERTIES
    OUTPUT_NAME gloo PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${LOCKSTEP_MODULE_DIR})
  add_dependencies(product gloo_plugin)
  lockstep_install_module(gloo_plugin)
endif()

# The names of the remaining targets could clash with those of a project that includes this one.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

foreach(source chain_schedule.cpp minimal_plugin.c root_kernel.cpp)
  get_filename_component(example ${source} NAME_WE)
  add_library(${example} MODULE ${source})
  target_include_directories(${example} PRIVATE ${PROJECT_SOURCE_DIR}/collectives/include)
  add_dependencies(product ${example})
endforeach()

if(LOCKSTEP_WITH_CUDA)
  add_library(cuda_plugin MODULE cuda_plugin.cu)
  add_dependencies(product cuda_plugin)
  # CMake gives a file one language, so nvcc gets this one by way of another file. The target is not
  # part of `product`, because compiling a kernel for every type would slow a first run down.
  file(CONFIGURE OUTPUT root_kernel.cu CONTENT [[#include "${CMAKE_CURRENT_SOURCE_DIR}/root_kernel.cpp"
]])
  add_library(root_kernel_cuda MODULE ${CMAKE_CURRENT_BINARY_DIR}/root_kernel.cu)
  set_target_properties(cuda_plugin root_kernel_cuda PROPERTIES
    CUDA_ARCHITECTURES 90-virtual CUDA_RUNTIME_LIBRARY Shared)
  foreach(example cuda_plugin root_kernel_cuda)
    target_include_directories(${example} PRIVATE ${PROJECT_SOURCE_DIR}/collectives/include)
    target_compile_options(${example} PRIVATE -lineinfo)
  endforeach()
endif()

if(LOCKSTEP_MPI_FLAVOURS)
  list(GET LOCKSTEP_MPI_FLAVOURS 0 flavour)
  foreach(example int8_ring pmpi_override ring_allreduce two_level)
    add_library(${example} MODULE ${example}.c)
    target_link_libraries(${example} PRIVATE mpi::${flavour})
    add_dependencies(product ${example})
  endforeach()
endif()

if(LOCKSTEP_TESTS)
  # This target is never built. It exists so that clang-tidy finds a compile command for the file.
  add_library(my_tests OBJECT EXCLUDE_FROM_ALL project/my_tests.cpp)
  target_link_libraries(my_tests PRIVATE lockstep::gtest GTest::gtest)
  target_compile_definitions(my_tests PRIVATE MY_SCHEDULE="")
endif()
