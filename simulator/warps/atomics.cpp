#include "simulator/warps/atomics.hpp"

namespace lockstep::sim {
namespace {

std::uint64_t without_subnormal(std::uint64_t f32) {
  return f32 & 0x7f800000 ? f32 : f32 & 0x80000000;
}

/// An mbarrier object. PTX leaves its layout open.
struct BarrierWord {
  static constexpr std::uint64_t count_mask = (1 << 20) - 1;

  std::uint64_t pending;
  std::uint64_t expected;
  std::uint64_t phase;

  static BarrierWord from(std::uint64_t word) {
    return {word & count_mask, word >> 20 & count_mask, word >> 63};
  }
  std::uint64_t word() const {
    return (pending & count_mask) | (expected & count_mask) << 20 | phase << 63;
  }
};

std::uint64_t after_arrival(std::uint64_t old, std::uint64_t count, bool drops) {
  BarrierWord barrier = BarrierWord::from(old);
  count &= BarrierWord::count_mask;
  barrier.pending -= count;
  if (drops) barrier.expected -= count;
  if (barrier.pending == 0) barrier = {barrier.expected, barrier.expected, barrier.phase ^ 1};
  return barrier.word();
}

}  // namespace

std::uint64_t apply(const Arithmetic& arithmetic, std::uint64_t a, std::uint64_t b) {
  Row result{};
  const Row first{a};
  const Row second{b};
  arithmetic.run(arithmetic, {&result, &result, {&first, &second, &second, &second}, &result}, 1);
  return result[0];
}

std::optional<std::uint64_t> atomic_write(const Instruction& instruction, std::uint64_t old,
                                          const AtomicOperands& operands) {
  const std::uint64_t mask = UINT64_MAX >> (64 - 8 * instruction.width);
  const std::uint64_t operand = operands.first & mask;
  switch (instruction.variant) {
    case Variant::exchange: return operand;
    case Variant::compare_exchange:
      return old == operand ? std::optional(operands.second & mask) : std::nullopt;
    case Variant::increment: return old >= operand ? 0 : old + 1;
    case Variant::decrement: return old == 0 || old > operand ? operand : old - 1;
    case Variant::barrier_init: return BarrierWord{operand, operand, 0}.word();
    case Variant::barrier_arrive: return after_arrival(old, operand, false);
    case Variant::barrier_drop: return after_arrival(old, operand, true);
    case Variant::barrier_test:
    case Variant::barrier_test_parity: return std::nullopt;
    default: break;
  }
  // PTX flushes subnormals in an atomic f32 addition, but only in global memory.
  if (instruction.variant == Variant::add_f32 && !operands.is_in_shared_memory) {
    return without_subnormal(
        apply(instruction.arithmetic, without_subnormal(old), without_subnormal(operand)) & mask);
  }
  return apply(instruction.arithmetic, old, operand) & mask;
}

std::uint64_t atomic_result(const Instruction& instruction, std::uint64_t old,
                            const AtomicOperands& operands) {
  const std::uint64_t phase = BarrierWord::from(old).phase;
  switch (instruction.variant) {
    case Variant::barrier_test: return phase != BarrierWord::from(operands.first).phase;
    case Variant::barrier_test_parity: return phase != (operands.first & 1);
    default: return old;
  }
}

}  // namespace lockstep::sim
