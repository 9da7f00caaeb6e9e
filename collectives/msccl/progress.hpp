#pragma once

#include "collectives/msccl/wiring.hpp"

namespace lockstep::msccl {

/// Finds a deadlock under the runtime's bounded buffering. It is only a warning if it happens in
/// large calls alone.
std::optional<Flaw> progress_flaw(const Program& program, const Wiring& wiring);

/// One order in which all steps can run.
struct Order {
  std::vector<std::uint32_t> steps{};
  /// For each step, the number of messages in the longest chain that leads to it. `steps` is sorted
  /// by this number.
  std::vector<std::uint32_t> rounds{};
};

/// Finds an order for a program that does not deadlock.
Order find_order(const Program& program, const Wiring& wiring);

}  // namespace lockstep::msccl
