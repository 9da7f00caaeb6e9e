#pragma once

#include "simulator/program/program.hpp"

// What is done to a kernel once it is decoded, in this order.
namespace lockstep::sim {

/// A run of instructions that is entered only at its first, and left only at its last.
struct BasicBlock {
  std::size_t start = 0;
  std::size_t end = 0;
  std::vector<std::size_t> successors{};
  std::vector<std::size_t> predecessors{};
};

/// The code must end with an instruction that does not fall through.
std::vector<BasicBlock> basic_blocks(const std::vector<Instruction>& code);

/// Puts the code in the order that `Program` promises, and drops what cannot be reached.
void order_code(Program& program);
/// Sets each instruction's `polls`, `in_loop` and `polling_loop`.
void find_polls(Program& program);
/// Lets registers that are never needed at the same time share a row. PTX names thousands of
/// registers, and a machine holds thousands of warps.
void share_registers(Program& program);

}  // namespace lockstep::sim
