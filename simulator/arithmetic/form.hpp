#pragma once

#include <cstdint>

// The inside of the arithmetic. Other parts of the simulator need only `arithmetic.hpp`.
namespace lockstep::sim::alu {

/// A PTX type, such as "s32" or "bf16x2".
struct Type {
  enum Kind : std::uint8_t { untyped, unsigned_integer, signed_integer, floating };

  Kind kind = untyped;
  std::uint8_t bits = 32;          ///< The width of one element.
  std::uint8_t exponent_bits = 0;  ///< Zero unless the type is a floating-point one.
  bool pair = false;               ///< Two elements share the register.

  constexpr bool is_signed() const { return kind == signed_integer; }
  constexpr bool is_float() const { return kind == floating; }
  constexpr Type element() const { return {kind, bits, exponent_bits, false}; }
  bool operator==(const Type&) const = default;
};

/// These are PTX's .rn, .rz, .rm, .rp and .rna, in that order.
enum class Rounding : std::uint8_t { nearest_even, toward_zero, down, up, nearest_away };

/// How a comparison is combined with a predicate: not at all, or by .and, .or or .xor.
enum class Combination : std::uint8_t { none, both, either, differ };

/// The qualifiers of one instruction. The flags have the names that PTX gives them.
struct Form {
  Type type{};
  Type second_type{};  ///< Where a spelling has two types, as "cvt.f32.s32" does.
  Rounding rounding = Rounding::nearest_even;
  Combination combination = Combination::none;
  std::uint8_t mode = 0;  ///< A choice that only one opcode has. Its decoder gives the meaning.
  bool ftz = false;
  bool sat = false;
  bool satfinite = false;
  bool relu = false;
  bool nan = false;
  bool xorsign = false;
  bool hi = false;
  bool clamp = false;
  bool cc = false;
};

}  // namespace lockstep::sim::alu
