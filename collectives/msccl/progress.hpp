#pragma once

#include "collectives/msccl/wiring.hpp"

namespace lockstep::msccl {

/// A deadlock under the runtime's bounded buffering. It is a warning if only large calls meet it.
std::optional<Flaw> progress_flaw(const Program& program, const Wiring& wiring);

/// One order in which all steps can run.
struct Order {
  std::vector<std::uint32_t> steps{};
  /// By step, the messages in the longest chain that leads to it. `steps` ascends in this.
  std::vector<std::uint32_t> rounds{};
};

/// Of a program that makes progress.
Order find_order(const Program& program, const Wiring& wiring);

}  // namespace lockstep::msccl
