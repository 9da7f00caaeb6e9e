set(LOCKSTEP_MPI_BUILDS "")
foreach(flavour IN LISTS LOCKSTEP_MPI_FLAVOURS)
  string(APPEND LOCKSTEP_MPI_BUILDS "MpiBuild{\"${flavour}\", \"${LOCKSTEP_LAUNCHER_${flavour}}\"},")
endforeach()
configure_file(build_info.hpp.in build_info.hpp @ONLY)

# The code that the supervisor and the workers share.
add_library(lockstep_control STATIC)
lockstep_add_folders(lockstep_control targets control)
target_include_directories(lockstep_control PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(lockstep_control PUBLIC lockstep_properties PRIVATE cereal::cereal)

add_library(lockstep_worker STATIC)
lockstep_add_folders(lockstep_worker worker)
target_link_libraries(lockstep_worker PUBLIC lockstep_control)

function(lockstep_add_module_program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${LOCKSTEP_MODULE_DIR})
  add_dependencies(product ${name})
  lockstep_install_module(${name})
endfunction()

lockstep_add_module_program(lockstep-keeper supervisor/keeper_main.cpp)
target_include_directories(lockstep-keeper PRIVATE ${PROJECT_SOURCE_DIR})
lockstep_add_module_program(lockstep-worker worker/local_main.cpp)
target_link_libraries(lockstep-worker PRIVATE lockstep_worker)

# It links nothing of Python's, so it is built whether or not there is one.
lockstep_add_module_program(lockstep-worker-python worker/python/python_main.cpp)
lockstep_add_folders(lockstep-worker-python worker/python)
set_source_files_properties(worker/python/python_main.cpp PROPERTIES UNITY_GROUP worker_python)
target_link_libraries(lockstep-worker-python PRIVATE lockstep_worker)
# The user's Python loads this. It is plain C, so that it cannot clash with that Python's libraries.
add_library(python-signals MODULE worker/python/signals.c)
set_target_properties(python-signals PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${LOCKSTEP_MODULE_DIR})
add_dependencies(lockstep-worker-python python-signals python-package)
lockstep_install_module(python-signals)

configure_file(supervisor/lockstep-node-agent ${LOCKSTEP_MODULE_DIR}/lockstep-node-agent COPYONLY)
if(PROJECT_IS_TOP_LEVEL)
  install(PROGRAMS supervisor/lockstep-node-agent DESTINATION lib/lockstep)
endif()

foreach(flavour IN LISTS LOCKSTEP_MPI_FLAVOURS)
  lockstep_add_module_program(lockstep-worker-${flavour} worker/mpi_main.cpp)
  target_link_libraries(lockstep-worker-${flavour} PRIVATE lockstep_worker lockstep_${flavour})
  # A user's library must find our MPI functions before the real ones, and nothing else of ours.
  target_link_options(lockstep-worker-${flavour} PRIVATE
    "LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/worker/exported_symbols.txt")
endforeach()

if(LOCKSTEP_WITH_CUDA)
  add_library(lockstep_gpu_worker STATIC worker/gpu/gpu_rank.cpp)
  target_link_libraries(lockstep_gpu_worker PUBLIC lockstep_worker lockstep_gpu_trainers)
  add_library(lockstep_cuda_main OBJECT worker/gpu/cuda_main.cpp)
  target_link_libraries(lockstep_cuda_main PUBLIC lockstep_gpu_worker)
  lockstep_add_module_program(lockstep-worker-cuda)
  target_link_libraries(lockstep-worker-cuda PRIVATE
    lockstep_cuda_main lockstep_kernels lockstep_tasks CUDA::cudart_static)

  lockstep_add_module_program(lockstep-worker-sim worker/gpu/sim_main.cpp)
  target_link_libraries(lockstep-worker-sim PRIVATE
    lockstep_gpu_worker lockstep_kernels lockstep_tasks lockstep_cudart)
  set_target_properties(lockstep-worker-sim PROPERTIES
    INSTALL_RPATH $ORIGIN/sim CUDA_RUNTIME_LIBRARY None)
  add_dependencies(lockstep-worker-sim lockstep-simulator)
endif()

add_library(lockstep_harness STATIC)
lockstep_add_folders(lockstep_harness results known compare import plan metrics output output/text
  output/html)
lockstep_add_folders(lockstep_harness supervisor script bench runs cli)
# It only reads flags and writes reports, so optimising it further would just slow the build.
target_compile_options(lockstep_harness PRIVATE $<$<CONFIG:Release>:-Og>)
target_link_libraries(lockstep_harness PUBLIC lockstep_control lockstep_script_judges
  PRIVATE benchmark::benchmark Boost::headers cereal::cereal CLI11::CLI11 CURL::libcurl Eigen3::Eigen
    prometheus-cpp::pull pugixml ${RE2_LIBRARY})

add_executable(lockstep cli/main.cpp)
target_link_libraries(lockstep PRIVATE lockstep_harness)
set_target_properties(lockstep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(product lockstep)
add_executable(lockstep::lockstep ALIAS lockstep)
add_subdirectory(python)

if(LOCKSTEP_TESTS)
  add_library(lockstep_readers STATIC tests/fuzzing/readers.cpp)
  target_link_libraries(lockstep_readers PUBLIC lockstep_harness pugixml)
  if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
    add_executable(fuzzer)
    target_link_libraries(fuzzer PRIVATE lockstep_readers -fsanitize=fuzzer)
    target_sources(fuzzer PRIVATE tests/fuzzing/readers.cpp)
  endif()
endif()

lockstep_add_tests(harness_tests FOLDERS tests tests/verdicts
  LIBRARIES lockstep_harness lockstep_readers CURL::libcurl pugixml)
if(LOCKSTEP_TESTS)
  add_library(test_plugin MODULE tests/plugins/test_plugin.c)
  add_library(limited_plugin MODULE tests/plugins/limited_plugin.c)
  add_library(lossy_plugin MODULE tests/plugins/lossy_plugin.c)
  add_library(test_schedules MODULE tests/plugins/test_schedules.cpp)
  add_library(test_kernel MODULE tests/plugins/test_kernel.cpp)
  add_library(verdict_plugin MODULE tests/verdicts/plugin.c)
  add_library(collectives_plugin MODULE tests/plugins/collectives_plugin.c)
  add_library(version_1_schedules MODULE tests/plugins/version_1_schedules.cpp)
  foreach(plugin test_plugin limited_plugin lossy_plugin test_schedules verdict_plugin
      collectives_plugin version_1_schedules test_kernel)
    add_dependencies(harness_tests ${plugin})
    target_include_directories(${plugin} PRIVATE ${PROJECT_SOURCE_DIR}/collectives/include)
  endforeach()
  foreach(flavour IN LISTS LOCKSTEP_MPI_FLAVOURS)
    add_library(verdict_${flavour} MODULE tests/verdicts/faulty.c tests/verdicts/sound.c)
    target_include_directories(verdict_${flavour} PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(verdict_${flavour} PRIVATE mpi::${flavour})
    # A test puts another copy of the MPI beside it.
    set_target_properties(verdict_${flavour} PROPERTIES BUILD_RPATH $ORIGIN)
    add_library(override_${flavour} MODULE tests/verdicts/override.c)
    target_link_libraries(override_${flavour} PRIVATE mpi::${flavour})
    add_library(as_written_${flavour} MODULE tests/verdicts/as_written.c)
    target_link_libraries(as_written_${flavour} PRIVATE mpi::${flavour} Threads::Threads)
    add_dependencies(harness_tests verdict_${flavour} override_${flavour} as_written_${flavour})
  endforeach()
  target_include_directories(harness_tests PRIVATE include)
  target_compile_definitions(harness_tests PRIVATE LOCKSTEP_BINARY_DIR="${PROJECT_BINARY_DIR}"
    LOCKSTEP_PROGRAM="$<TARGET_FILE:lockstep>" LOCKSTEP_MPI_LIBRARY="${MPI_mpi_LIBRARY}")
  add_dependencies(harness_tests product)
  if(LOCKSTEP_WITH_CUDA AND PROJECT_IS_TOP_LEVEL)
    # The simulator can run the first of these, and must say what is wrong with the other two.
    foreach(build shared static no_ptx)
      add_library(cuda_test_${build} MODULE tests/plugins/cuda_test_plugin.cu)
      target_include_directories(cuda_test_${build} PRIVATE ${PROJECT_SOURCE_DIR}/collectives/include)
      set_target_properties(cuda_test_${build} PROPERTIES
        CUDA_ARCHITECTURES 90-virtual CUDA_RUNTIME_LIBRARY Shared)
      add_dependencies(harness_tests cuda_test_${build})
    endforeach()
    set_target_properties(cuda_test_static PROPERTIES CUDA_RUNTIME_LIBRARY Static)
    set_target_properties(cuda_test_no_ptx PROPERTIES CUDA_ARCHITECTURES 90-real)
    add_dependencies(harness_tests root_kernel_cuda)
  endif()
endif()

if(LOCKSTEP_STAND_IN_DIR)
  # The stand-in tree has its own copy of lockstep, which finds this worker in place of the real
  # one.
  add_executable(stand-in-worker tests/stand_in/node.cpp tests/stand_in/cuda_rules.cpp)
  target_link_libraries(stand-in-worker PRIVATE
    lockstep_cuda_main lockstep_kernels lockstep_tasks lockstep_cudart)
  target_link_options(stand-in-worker PRIVATE "LINKER:--disable-new-dtags")
  set_target_properties(stand-in-worker PROPERTIES OUTPUT_NAME lockstep-worker-cuda
    CUDA_RUNTIME_LIBRARY None BUILD_RPATH ${LOCKSTEP_STAND_IN_DIR}/lib
    RUNTIME_OUTPUT_DIRECTORY ${LOCKSTEP_STAND_IN_DIR}/lib/lockstep)
  add_library(uneven_schedule MODULE tests/stand_in/uneven_schedule.cpp)
  target_include_directories(uneven_schedule PRIVATE ${PROJECT_SOURCE_DIR}/collectives/include)
  add_custom_target(stand-in
    COMMAND ${CMAKE_COMMAND} -E make_directory ${LOCKSTEP_STAND_IN_DIR}/bin
    COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:lockstep> ${LOCKSTEP_STAND_IN_DIR}/bin
    COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:lockstep-keeper>
      $<TARGET_FILE:lockstep-worker> $<TARGET_FILE:lockstep-simulator>
      ${LOCKSTEP_STAND_IN_DIR}/lib/lockstep
    DEPENDS lockstep lockstep-keeper lockstep-worker lockstep-simulator stand-in-worker
      stand_in_nccl planted-stand-in uneven_schedule
    VERBATIM)
  add_dependencies(harness_tests stand-in)
endif()
