#pragma once

#include <algorithm>
#include <cstdint>

#include "simulator/arithmetic/form.hpp"

namespace lockstep::sim::alu {

/// The value of one register in one lane.
using Word = std::uint64_t;

constexpr Word low_bits(Word count) { return count >= 64 ? ~Word{0} : (Word{1} << count) - 1; }
constexpr Word sign_bit(Type type) { return Word{1} << (type.bits - 1); }
constexpr std::uint32_t low32(Word word) { return static_cast<std::uint32_t>(word); }
constexpr std::int64_t as_signed(Word word) { return static_cast<std::int64_t>(word); }

/// Replaces the bits above an integer's width with its sign, or with zeros if it has none.
constexpr Word extend(Type type, Word word) {
  const Word sign = Word{type.is_signed()} << (type.bits - 1);
  return ((word & (~Word{0} >> (64 - type.bits))) ^ sign) - sign;
}

constexpr Word largest_integer(Type type) { return low_bits(type.bits) >> int{type.is_signed()}; }
constexpr Word smallest_integer(Type type) { return type.is_signed() ? ~largest_integer(type) : 0; }

/// Returns the value of `type` that is nearest to `value`.
constexpr Word saturate_integer(Type type, std::int64_t value) {
  if (value >= 0) return std::min(static_cast<Word>(value), largest_integer(type));
  return static_cast<Word>(std::max(value, as_signed(smallest_integer(type))));
}

/// Joins two elements of `type` into a pair.
constexpr Word pack(Type type, Word high, Word low) {
  return (high & low_bits(type.bits)) << type.bits | (low & low_bits(type.bits));
}

/// Does what `?:` does, with no branch to keep a loop from being vectorised.
template <class Unsigned>
constexpr Unsigned blend(bool condition, Unsigned if_true, Unsigned if_false) {
  const Unsigned mask = Unsigned{0} - Unsigned{condition};
  return (if_true & mask) | (if_false & ~mask);
}

}  // namespace lockstep::sim::alu
