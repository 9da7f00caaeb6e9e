#pragma once

#include <vector>

#include "simulator/ptx/lexer.hpp"

namespace lockstep::sim::ptx {

struct Literal {
  enum class Kind : std::uint8_t { integer, f32, f64 };

  Kind kind = Kind::integer;
  std::uint64_t bits = 0;

  /// Returns its bits as an f32 or an f64 if `float_bits` is 32 or 64, and else as they are.
  std::uint64_t encoded(int float_bits) const;
};

struct Operand {
  enum class Kind : std::uint8_t {
    literal,  ///< 42, or 0f3F800000
    name,     ///< %r1, !%p1, %tid.x, or table+4
    address,  ///< [%rd1+8], [table], or [64]
    list      ///< {%r1, %r2}, or %p1|%p2
  };

  Kind kind = Kind::literal;
  Literal literal{};
  std::string_view name{};
  std::string_view component{};  ///< The ".x" of "%tid.x".
  std::uint64_t offset = 0;
  bool negated = false;
  std::vector<Operand> parts{};
};

/// Reads a number, or an expression of integers.
Literal read_literal(Lexer& lexer);
/// Reads a number that is a size or an index, and refuses one above `limit`.
std::uint64_t read_count(Lexer& lexer, std::uint64_t limit);
Operand read_operand(Lexer& lexer);

}  // namespace lockstep::sim::ptx
