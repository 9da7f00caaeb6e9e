#pragma once

#include <optional>

#include "simulator/program/instruction.hpp"

namespace lockstep::sim {

/// One lane's operands for one element of an atomic instruction.
struct AtomicOperands {
  std::uint64_t first = 0;
  std::uint64_t second = 0;
  bool is_in_shared_memory = false;
};

/// Returns what an atomic instruction writes over `old`, or nothing if it only reads.
std::optional<std::uint64_t> atomic_write(const Instruction& instruction, std::uint64_t old,
                                          const AtomicOperands& operands);
/// Returns what it gives its thread.
std::uint64_t atomic_result(const Instruction& instruction, std::uint64_t old,
                            const AtomicOperands& operands);

/// Applies an instruction's arithmetic to one pair of values.
std::uint64_t apply(const Arithmetic& arithmetic, std::uint64_t a, std::uint64_t b);

}  // namespace lockstep::sim
