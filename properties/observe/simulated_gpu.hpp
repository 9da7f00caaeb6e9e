#pragma once

#include <memory>

#include "collectives/types/element.hpp"
#include "simulator/values/conditions.hpp"
#include "simulator/values/report.hpp"

namespace lockstep {

/// One rank's hold on the simulated machine, beyond what `Memory` offers. The first three members
/// mean the same as the functions in simulator/runtime/control.hpp.
class SimulatedGpu {
 public:
  virtual ~SimulatedGpu() = default;

  virtual void restart(const sim::Conditions& conditions) = 0;
  virtual sim::Report finish() = 0;
  virtual void confine(ConstBytes buffer, const std::string& name) = 0;

  /// Returns host memory that a copy can reach without making the host wait.
  virtual std::shared_ptr<std::byte[]> allocate_pinned(std::size_t bytes) = 0;
  /// Queues a copy between such memory and the GPU on the target's stream.
  virtual void queue_copy(Bytes to, ConstBytes from) = 0;
};

}  // namespace lockstep
