#pragma once

#include "collectives/msccl/progress.hpp"

namespace lockstep::msccl {

/// Two accesses to one chunk of one GPU, at least one a write, that nothing orders. Only a block's
/// own order, dependencies and messages order steps: buffering is taken to be unlimited.
std::optional<Flaw> race_flaw(const Program& program, const Wiring& wiring, const Order& order,
                              const Shape& shape);

}  // namespace lockstep::msccl
