#pragma once

#include "collectives/msccl/progress.hpp"

namespace lockstep::msccl {

/// Finds two unordered accesses to the same chunk of one GPU, of which at least one is a write.
/// Steps are ordered only by their sequence within a block, by dependencies and by messages.
/// Buffering is taken to be unlimited, so a full buffer orders nothing.
std::optional<Flaw> race_flaw(const Program& program, const Wiring& wiring, const Order& order,
                              const Shape& shape);

}  // namespace lockstep::msccl
