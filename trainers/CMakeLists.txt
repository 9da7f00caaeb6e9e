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
  settings.cpp
  single_process.cpp
  synthetic.cpp)
target_link_libraries(lockstep_trainers PUBLIC lockstep_collectives PRIVATE Eigen3::Eigen)
