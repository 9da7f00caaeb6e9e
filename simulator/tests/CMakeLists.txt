set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulator)

lockstep_add_tests(simulator_tests FOLDERS arithmetic machine
  LIBRARIES lockstep_simulator ${ZSTD_LIBRARY} ${LZ4_LIBRARY})
lockstep_add_folders(simulator_tests fuzzing)

if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(simulator_fuzzer fuzzing/main.cpp fuzzing/readers.cpp)
  target_compile_options(lockstep_simulator PRIVATE -O1)
  target_link_libraries(simulator_fuzzer PRIVATE lockstep_simulator -fsanitize=fuzzer)
endif()

# The rest needs only nvcc's PTX, so the sanitizers' builds have it too, although CUDA is off there.
if(CMAKE_CUDA_COMPILER)
  set(LOCKSTEP_NVCC ${CMAKE_CUDA_COMPILER})
endif()
find_program(LOCKSTEP_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
  PATH_SUFFIXES bin)
if(NOT LOCKSTEP_NVCC)
  return()
endif()

# Compiles FOLDER/kernels.cu to PTX, and gives the target its path as LOCKSTEP_PTX.
function(lockstep_add_ptx target folder)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/kernels.cu)
  set(ptx ${CMAKE_CURRENT_BINARY_DIR}/${folder}.ptx)
  add_custom_command(OUTPUT ${ptx} DEPENDS ${source} DEPFILE ${ptx}.d
    COMMAND ${LOCKSTEP_NVCC} -std=c++17 -arch=compute_90 -ptx -lineinfo -I${PROJECT_SOURCE_DIR}
      -MD -MF ${ptx}.d ${source} -o ${ptx})
  target_sources(${target} PRIVATE ${ptx})
  target_compile_definitions(${target} PRIVATE LOCKSTEP_PTX="${ptx}")
endfunction()

lockstep_add_folders(simulator_tests kernels)
lockstep_add_ptx(simulator_tests kernels)

add_executable(simulator_benchmark benchmark/main.cpp)
target_link_libraries(simulator_benchmark PRIVATE lockstep_simulator benchmark::benchmark)
lockstep_add_ptx(simulator_benchmark benchmark)
