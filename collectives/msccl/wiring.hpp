#pragma once

#include "collectives/msccl/program.hpp"
#include "collectives/prover/proof.hpp"

namespace lockstep::msccl {

/// How a program's steps depend on each other, beyond the order within a block.
struct Wiring {
  static constexpr std::uint32_t none = UINT32_MAX;

  std::vector<std::uint32_t> awaited{};   ///< For each step, the step that must finish before it.
  std::vector<std::uint32_t> sender{};    ///< For each step, the step whose message it receives.
  std::vector<std::uint32_t> receiver{};  ///< For each step, the step that receives its message.
};

/// Pairs sends with receives and resolves dependencies. Returns the first flaw that it finds.
std::optional<Flaw> wire(const Program& program, Wiring& wiring);

/// Warns if the program exceeds the fixed table sizes of MSCCL or RCCL.
std::vector<Flaw> portability_flaws(const Program& program);

}  // namespace lockstep::msccl
