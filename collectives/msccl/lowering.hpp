#pragma once

#include <memory>

#include "collectives/msccl/program.hpp"
#include "collectives/schedules/algorithm.hpp"

namespace lockstep::msccl {

/// Converts a program to an algorithm that runs its steps in one valid order, on any transport. The
/// algorithm works on copies of the buffers that are padded to whole chunks, so it accepts any
/// count, in place or out of place. Building a schedule throws UsageError if the program deadlocks
/// or goes outside its buffers.
Algorithm lower(const std::shared_ptr<const Program>& program);

}  // namespace lockstep::msccl
