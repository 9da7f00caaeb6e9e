#include "simulator/warps/atomics.hpp"

namespace lockstep::sim {
namespace {

std::uint64_t without_subnormal(std::uint64_t f32) {
  return f32 & 0x7f800000 ? f32 : f32 & 0x80000000;
}

/// An mbarrier object. PTX leaves its layout open.
struct BarrierWord {
  static constexpr std::uint64_t count_mask = (1 << 20) - 1;
  static constexpr std::uint64_t bytes_mask = (1 << 22) - 1;

  std::uint64_t pending = 0;
  std::uint64_t expected = 0;
  std::uint64_t bytes = 0;  ///< Those that copies have yet to deliver. It wraps below zero.
  std::uint64_t phase = 0;

  static BarrierWord from(std::uint64_t word) {
    return {word & count_mask, word >> 20 & count_mask, word >> 40 & bytes_mask, word >> 63};
  }
  std::uint64_t word() const {
    return (pending & count_mask) | (expected & count_mask) << 20 | (bytes & bytes_mask) << 40 |
           phase << 63;
  }
};

std::uint64_t barrier_after(Variant variant, std::uint64_t old, std::uint64_t operand) {
  BarrierWord barrier = BarrierWord::from(old);
  const bool expects =
      variant == Variant::barrier_expect || variant == Variant::barrier_expect_and_arrive;
  if (expects) barrier.bytes += operand;
  if (variant == Variant::barrier_complete) barrier.bytes -= operand;
  if (variant == Variant::barrier_expect_and_arrive) --barrier.pending;
  if (variant == Variant::barrier_arrive || variant == Variant::barrier_drop)
    barrier.pending -= operand;
  if (variant == Variant::barrier_drop) barrier.expected -= operand;
  barrier = BarrierWord::from(barrier.word());
  if (barrier.pending == 0 && barrier.bytes == 0) {
    barrier.pending = barrier.expected;
    barrier.phase ^= 1;
  }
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
    case Variant::barrier_init: return BarrierWord{operand, operand}.word();
    case Variant::barrier_arrive:
    case Variant::barrier_drop:
    case Variant::barrier_expect:
    case Variant::barrier_expect_and_arrive:
    case Variant::barrier_complete: return barrier_after(instruction.variant, old, operand);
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
