#pragma once

#include <cuda_runtime_api.h>

namespace lockstep {
struct Task;
}

namespace lockstep::gpu {

/// See `load_elementwise_kernels`.
void load_task_kernels();
void launch_task(const Task& task, cudaStream_t stream);

}  // namespace lockstep::gpu
