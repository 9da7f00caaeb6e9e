#pragma once

#include <optional>
#include <vector>

#include "simulator/ptx/lexer.hpp"

namespace lockstep::sim::ptx {

/// One of PTX's types, such as "s32" or "bf16x2".
struct Type {
  std::string_view name{};
  std::uint8_t bytes = 0;

  bool is_signed() const { return name.starts_with('s'); }
  int float_bits() const { return name == "f32" || name == "f64" ? 8 * bytes : 0; }
};

std::optional<Type> find_type(std::string_view name);

/// A declared register, parameter or variable.
struct Variable {
  std::string_view name{};
  std::string_view space{};  ///< Such as ".reg" or ".shared".
  Type type{};
  std::size_t elements = 1;  ///< More than 1 for a vector.
  std::size_t bytes = 0;     ///< It is 0 for an array with no stated length.
  std::size_t alignment = 1;
  std::size_t numbered = 0;  ///< "%r<7>" declares 7 registers, from "%r0" on.
  bool is_extern = false;
  bool is_managed = false;
  Passage initialiser{};
};

bool is_space(std::string_view directive);

/// Reads one declaration, from its space to the end of its dimensions.
Variable read_variable(Lexer& lexer);
/// Reads a statement that declares some variables, with its semicolon.
std::vector<Variable> read_variables(Lexer& lexer);

/// What a variable holds at first. The bytes beyond these are zero.
struct InitialValue {
  struct Pointer {
    std::size_t at = 0;  ///< The 8 bytes here are to have the variable's address added to them.
    std::string_view variable{};
  };

  std::vector<std::byte> bytes{};
  std::vector<Pointer> pointers{};
};

InitialValue initial_value_of(const Variable& variable);

}  // namespace lockstep::sim::ptx
