add_library(lockstep_trainers STATIC)
lockstep_add_folders(lockstep_trainers job devices model parallel files)
target_link_libraries(lockstep_trainers PUBLIC lockstep_collectives PRIVATE Eigen3::Eigen)

if(LOCKSTEP_WITH_CUDA)
  add_library(lockstep_gpu_trainers STATIC devices/gpu/cuda_device.cpp)
  target_link_libraries(lockstep_gpu_trainers PUBLIC lockstep_trainers lockstep_gpu)
  add_library(lockstep_tasks OBJECT devices/gpu/tasks.cu)
  target_link_libraries(lockstep_tasks PUBLIC lockstep_cuda_headers)
endif()

lockstep_add_tests(trainers_tests FOLDERS tests LIBRARIES lockstep_trainers)
