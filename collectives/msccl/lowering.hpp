#pragma once

#include <memory>

#include "collectives/msccl/program.hpp"
#include "collectives/schedules/algorithm.hpp"

namespace lockstep::msccl {

/// An algorithm that runs the program's steps in one of their orders, on any transport. It works
/// on copies of the buffers, padded to whole chunks, so it takes any count and either placement.
/// Its schedules throw UsageError if the program has no order or leaves its buffers.
Algorithm lower(const std::shared_ptr<const Program>& program);

}  // namespace lockstep::msccl
