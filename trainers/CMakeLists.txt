add_library(lockstep_trainers STATIC
  batch_plan.cpp
  buckets.cpp
  checkpoint.cpp
  device.cpp
  host_device.cpp
  job.cpp
  job_file.cpp
  links.cpp
  model.cpp
  optimizer.cpp
  replica.cpp
  safetensors.cpp
  sampler.cpp
  scaling.cpp
  settings.cpp
  single_process.cpp
  synthetic.cpp
  task_device.cpp)
target_link_libraries(lockstep_trainers PUBLIC lockstep_collectives PRIVATE Eigen3::Eigen)

if(LOCKSTEP_WITH_CUDA)
  add_library(lockstep_gpu_trainers STATIC gpu/cuda_device.cpp)
  target_link_libraries(lockstep_gpu_trainers PUBLIC lockstep_trainers lockstep_gpu)
  lockstep_add_device_code(lockstep_tasks gpu/tasks.cu)
endif()

lockstep_add_tests(trainers_tests
  SOURCES files_test.cpp model_test.cpp pytorch_test.cpp replica_test.cpp
  LIBRARIES lockstep_trainers)
