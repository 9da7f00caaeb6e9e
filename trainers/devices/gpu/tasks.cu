#include "trainers/devices/gpu/tasks.hpp"

#include "collectives/backends/gpu/launch_each.hpp"
#include "trainers/devices/task.hpp"

namespace lockstep::gpu {

void launch_task(const Task& task, cudaStream_t stream) {
  visit_task(task, [&](const auto& item) { launch_each(item, task.items, stream); });
}

}  // namespace lockstep::gpu
