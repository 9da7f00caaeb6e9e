#pragma once

#include "collectives/msccl/program.hpp"
#include "collectives/prover/proof.hpp"

namespace lockstep::msccl {

/// How a program's steps depend on each other, beyond the order within a block.
struct Wiring {
  static constexpr std::uint32_t none = UINT32_MAX;

  std::vector<std::uint32_t> awaited{};  ///< By step: the step that must have finished.
  std::vector<std::uint32_t> sender{};   ///< By step: the one whose message it receives.
  std::vector<std::uint32_t> receiver{};
};

/// Pairs sends with receives and resolves dependencies. Returns the first rule that is broken.
std::optional<Flaw> wire(const Program& program, Wiring& wiring);

/// Warnings for what the runtimes' tables have no room for.
std::vector<Flaw> portability_flaws(const Program& program);

}  // namespace lockstep::msccl
