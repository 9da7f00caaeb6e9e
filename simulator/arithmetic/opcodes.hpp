#pragma once

#include <bit>
#include <cstddef>
#include <span>
#include <string_view>

#include "simulator/arithmetic/arithmetic.hpp"
#include "simulator/arithmetic/qualifiers.hpp"
#include "simulator/arithmetic/words.hpp"

// An opcode has two parts. Its *lane function* computes the result in one lane. Its *decoder* reads
// the qualifiers into a `Form`, and chooses the loop that runs a lane function across the warp.
namespace lockstep::sim::alu {

/// The sources in one lane, under the letters that the PTX manual gives them.
struct Operands {
  Word a, b, c, d;
};

using LaneFunction = Word(const Form&, Operands);
using Loop = decltype(Arithmetic::run);

struct Opcode {
  std::string_view name;
  int sources;
  /// Finds `sources` already set to the number above, which a few qualifiers change.
  void (*decode)(Qualifiers&, Arithmetic&);
};

// A name such as "add" is in several tables, whose decoders accept different qualifiers.
std::span<const Opcode> integer_opcodes();
std::span<const Opcode> bit_opcodes();
std::span<const Opcode> float_opcodes();
std::span<const Opcode> comparison_opcodes();
std::span<const Opcode> conversion_opcodes();

inline Operands operands_in(const Rows& rows, std::size_t lane) {
  const auto& [a, b, c, d] = rows.sources;
  return {(*a)[lane], (*b)[lane], (*c)[lane], (*d)[lane]};
}

/// Calls `visit` with the number of each lane in the set.
template <class Visit>
void for_each_lane(Lanes lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<std::size_t>(std::countr_zero(lanes)));
}

/// The same, with a second copy of `visit` for a whole warp, which the compiler can vectorise.
template <class Visit>
void for_each_lane_fast(Lanes lanes, Visit visit) {
  if (lanes != all_lanes) return for_each_lane(lanes, visit);
    // Two rows are either the same or disjoint, so no lane depends on another.
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (std::size_t lane = 0; lane < warp_size; ++lane) visit(lane);
}

/// The loop for a rare instruction, which is quick to compile.
template <LaneFunction compute>
void loop(const Arithmetic& op, const Rows& rows, Lanes lanes) {
  for_each_lane(lanes, [&](std::size_t lane) {
    (*rows.result)[lane] = compute(op.form, operands_in(rows, lane));
  });
}

/// The loop for a common instruction, which is quick to run.
template <LaneFunction compute>
[[gnu::flatten]] void fast_loop(const Arithmetic& op, const Rows& rows, Lanes lanes) {
  for_each_lane_fast(lanes, [form = op.form, rows](std::size_t lane) {
    (*rows.result)[lane] = compute(form, operands_in(rows, lane));
  });
}

/// Makes a lane function for 16-bit elements serve their pairs too.
template <LaneFunction compute>
Word each_element(const Form& form, Operands x) {
  const Word low = compute(form, x);
  if (!form.type.pair) return low;
  return pack(form.type, compute(form, {x.a >> 16, x.b >> 16, x.c >> 16, 0}), low);
}

/// Records that the first `count` sources have `type`, in case one is a floating-point literal.
inline void set_source_types(Arithmetic& op, int count, Type type) {
  const std::uint8_t bits = type.is_float() && type.bits >= 32 ? type.bits : std::uint8_t{0};
  std::fill_n(op.float_bits.begin(), count, bits);
}

}  // namespace lockstep::sim::alu
