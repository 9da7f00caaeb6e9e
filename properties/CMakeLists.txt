add_library(lockstep_properties STATIC
  case.cpp
  case_file.cpp
  casebook.cpp
  check.cpp
  circumstances.cpp
  cross_examination.cpp
  diagnosis.cpp
  finding.cpp
  generators.cpp
  gradient_diagnosis.cpp
  guarded_buffer.cpp
  inputs.cpp
  investigation.cpp
  judge.cpp
  lab.cpp
  mutation.cpp
  named.cpp
  number_format.cpp
  observer.cpp
  oracle.cpp
  output_check.cpp
  planted/audit.cpp
  planted/behaviour_faults.cpp
  planted/kernel_faults.cpp
  planted/mistakes.cpp
  planted/planted.cpp
  planted/saboteur.cpp
  planted/schedule_faults.cpp
  planted/value_faults.cpp
  proof_check.cpp
  quarantine.cpp
  scope.cpp
  shrink.cpp
  simplify.cpp
  stop_symptom.cpp
  support_log.cpp
  survey.cpp
  suspects.cpp
  sweep.cpp
  symptom.cpp
  thread_runner.cpp
  traffic_judge.cpp
  training_calls.cpp
  training_judge.cpp
  trigger.cpp)
target_link_libraries(lockstep_properties PUBLIC lockstep_trainers PRIVATE rapidcheck)

foreach(flavour IN LISTS LOCKSTEP_MPI_FLAVOURS)
  add_library(planted-${flavour} MODULE planted/mpi_faults.c planted/mpi_sound.c)
  target_include_directories(planted-${flavour} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(planted-${flavour} PRIVATE mpi::${flavour})
  # GCC takes MPICH's MPI_STATUSES_IGNORE for an array with no room.
  target_compile_options(planted-${flavour} PRIVATE
    $<$<AND:$<C_COMPILER_ID:GNU>,$<STREQUAL:${flavour},mpich>>:-Wno-stringop-overflow>)
  set_target_properties(planted-${flavour} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${LOCKSTEP_MODULE_DIR})
  add_dependencies(product planted-${flavour})
  lockstep_install_module(planted-${flavour})
endforeach()

if(LOCKSTEP_WITH_NCCL)
  add_library(planted-nccl MODULE planted/nccl_faults.cpp)
  target_link_libraries(planted-nccl PRIVATE
    lockstep_cuda_headers CUDA::cudart_static ${LOCKSTEP_NCCL_LIBRARY})
  set_target_properties(planted-nccl PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${LOCKSTEP_MODULE_DIR})
  add_dependencies(product planted-nccl)
  lockstep_install_module(planted-nccl)
endif()
if(LOCKSTEP_STAND_IN_DIR)
  add_library(planted-stand-in MODULE planted/nccl_faults.cpp)
  target_link_libraries(planted-stand-in PRIVATE stand_in_nccl)
  set_target_properties(planted-stand-in PROPERTIES OUTPUT_NAME planted-nccl PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${LOCKSTEP_STAND_IN_DIR}/lib/lockstep)
endif()

lockstep_add_tests(properties_tests
  SOURCES case_test.cpp check_test.cpp oracle_test.cpp proof_test.cpp quarantine_test.cpp
  LIBRARIES lockstep_properties)
