add_library(lockstep_properties STATIC)
lockstep_add_folders(lockstep_properties oracle observe judges symptoms)
lockstep_add_folders(lockstep_properties cases findings selftest .)
target_link_libraries(lockstep_properties PUBLIC lockstep_trainers PRIVATE rapidcheck)

# The judges of users' training scripts. No worker needs them.
add_library(lockstep_script_judges STATIC)
lockstep_add_folders(lockstep_script_judges scripts)
target_compile_options(lockstep_script_judges PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(lockstep_script_judges PUBLIC lockstep_collectives PRIVATE Eigen3::Eigen)

function(lockstep_add_planted_mpi name flavour)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE mpi::${flavour})
  # GCC takes MPICH's MPI_STATUSES_IGNORE for an array with no room.
  target_compile_options(${name} PRIVATE -g
    $<$<AND:$<C_COMPILER_ID:GNU>,$<STREQUAL:${flavour},mpich>>:-Wno-stringop-overflow>)
  set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${LOCKSTEP_MODULE_DIR})
  add_dependencies(product ${name})
  lockstep_install_module(${name})
endfunction()

file(GLOB planted_mpi_sources CONFIGURE_DEPENDS selftest/targets/mpi_*.c)
foreach(flavour IN LISTS LOCKSTEP_MPI_FLAVOURS)
  lockstep_add_planted_mpi(planted-${flavour} ${flavour} ${planted_mpi_sources})
  # Only GCC links a library with the sanitizer's runtime by itself.
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    lockstep_add_planted_mpi(planted-sanitized-${flavour} ${flavour} selftest/targets/sanitized.c)
    target_compile_options(planted-sanitized-${flavour} PRIVATE -O0 -fsanitize=address)
    target_link_options(planted-sanitized-${flavour} PRIVATE -fsanitize=address)
  endif()
endforeach()

if(LOCKSTEP_WITH_CUDA)
  # It is built as a user's plug-in is, and holds only PTX, which is all that a simulated GPU runs.
  file(GLOB sources CONFIGURE_DEPENDS selftest/cuda/*.cu)
  add_library(planted-cuda MODULE ${sources})
  target_include_directories(planted-cuda PRIVATE ${PROJECT_SOURCE_DIR}/collectives/include)
  target_compile_options(planted-cuda PRIVATE -lineinfo)
  set_target_properties(planted-cuda PROPERTIES PREFIX "" CUDA_ARCHITECTURES 90-virtual
    CUDA_RUNTIME_LIBRARY Shared LIBRARY_OUTPUT_DIRECTORY ${LOCKSTEP_MODULE_DIR})
  add_dependencies(product planted-cuda)
  lockstep_install_module(planted-cuda)
endif()

if(LOCKSTEP_WITH_NCCL)
  add_library(planted-nccl MODULE selftest/targets/nccl_faults.cpp)
  target_link_libraries(planted-nccl PRIVATE
    lockstep_cuda_headers CUDA::cudart_static ${LOCKSTEP_NCCL_LIBRARY})
  set_target_properties(planted-nccl PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${LOCKSTEP_MODULE_DIR})
  add_dependencies(product planted-nccl)
  lockstep_install_module(planted-nccl)
endif()
if(LOCKSTEP_STAND_IN_DIR)
  add_library(planted-stand-in MODULE selftest/targets/nccl_faults.cpp)
  target_link_libraries(planted-stand-in PRIVATE stand_in_nccl)
  set_target_properties(planted-stand-in PROPERTIES OUTPUT_NAME planted-nccl PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${LOCKSTEP_STAND_IN_DIR}/lib/lockstep)
endif()

lockstep_add_tests(properties_tests FOLDERS tests LIBRARIES lockstep_properties lockstep_script_judges)
