#pragma once

#include <cuda_runtime_api.h>

namespace lockstep {
struct Task;
}

namespace lockstep::gpu {

void launch_task(const Task& task, cudaStream_t stream);

}  // namespace lockstep::gpu
