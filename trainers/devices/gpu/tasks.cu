#include "trainers/devices/gpu/tasks.hpp"

#include "collectives/backends/gpu/launch_each.hpp"
#include "trainers/devices/task.hpp"

namespace lockstep::gpu {

void load_task_kernels() {
  Task task{};
  for (std::size_t kind = 0; kind < Task::kinds; ++kind) {
    for (const DType dtype : {DType::f32, DType::f64}) {
      task.kind = static_cast<Task::Kind>(kind);
      task.dtype = dtype;
      visit_task(task, [](const auto& item) { load_each(item); });
    }
  }
}

void launch_task(const Task& task, cudaStream_t stream) {
  visit_task(task, [&](const auto& item) { launch_each(item, task.items, stream); });
}

}  // namespace lockstep::gpu
