#include "simulator/ptx/variable.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "simulator/ptx/operand.hpp"
#include "simulator/values/limits.hpp"

namespace lockstep::sim::ptx {
namespace {

void read_name_and_size(Lexer& lexer, Variable& variable) {
  variable.name = lexer.take(Token::Kind::name);
  variable.numbered = 0;
  if (lexer.accept("<")) {
    variable.numbered = read_count(lexer, max_kernel_registers);
    lexer.expect(">");
  }
  variable.bytes = variable.type.bytes * variable.elements;
  while (lexer.accept("[")) {
    const std::size_t limit = gpu_memory_bytes / std::max<std::size_t>(variable.bytes, 1);
    variable.bytes *= lexer.at("]") ? 0 : read_count(lexer, limit);
    lexer.expect("]");
  }
}

}  // namespace

std::optional<Type> find_type(std::string_view name) {
  constexpr Type types[]{{"pred", 1}, {"b8", 1},    {"u8", 1},     {"s8", 1},   {"b16", 2},
                         {"u16", 2},  {"s16", 2},   {"f16", 2},    {"bf16", 2}, {"b32", 4},
                         {"u32", 4},  {"s32", 4},   {"f32", 4},    {"b64", 8},  {"u64", 8},
                         {"s64", 8},  {"f16x2", 4}, {"bf16x2", 4}, {"f64", 8},  {"b128", 16}};
  const auto* const found = std::ranges::find(types, name, &Type::name);
  return found == std::end(types) ? std::nullopt : std::optional(*found);
}

bool is_space(std::string_view directive) {
  constexpr std::string_view spaces[]{".reg", ".param", ".local", ".shared", ".global", ".const"};
  return std::ranges::find(spaces, directive) != std::end(spaces);
}

Variable read_variable(Lexer& lexer) {
  if (!is_space(lexer.peek().text)) lexer.fail("a declaration");
  Variable variable{.space = lexer.take().text};
  bool describes_pointee = false;
  while (lexer.at(Token::Kind::directive)) {
    const std::string_view word = lexer.take().text;
    if (word == ".align") {
      const std::size_t alignment = read_count(lexer, max_variable_alignment);
      if (!std::has_single_bit(alignment)) lexer.fail("an alignment that is a power of two");
      if (!describes_pointee) variable.alignment = alignment;
    } else if (word == ".attribute") {
      variable.is_managed = lexer.take_until(")").text.find(".managed") != word.npos;
    } else if (word == ".v2" || word == ".v4") {
      variable.elements = word == ".v2" ? 2 : 4;
    } else if (const auto type = find_type(word.substr(1))) {
      variable.type = *type;
    } else if (word == ".texref" || word == ".surfref" || word == ".samplerref") {
      variable.type = *find_type("b64");
    } else if (word == ".ptr" || (describes_pointee && is_space(word))) {
      describes_pointee = true;
    } else {
      lexer.fail("a type before it");
    }
  }
  if (variable.type.bytes == 0) lexer.fail("a type");
  variable.alignment = std::max(variable.alignment, variable.type.bytes * variable.elements);
  read_name_and_size(lexer, variable);
  return variable;
}

std::vector<Variable> read_variables(Lexer& lexer) {
  std::vector<Variable> variables{read_variable(lexer)};
  while (lexer.accept(",")) {
    variables.push_back(variables.back());
    read_name_and_size(lexer, variables.back());
  }
  if (lexer.accept("=")) {
    variables.back().initialiser = lexer.take_until(";");
  } else {
    lexer.expect(";");
  }
  return variables;
}

InitialValue initial_value_of(const Variable& variable) {
  InitialValue value;
  Lexer lexer(variable.initialiser);
  if (lexer.at(Token::Kind::end)) return value;
  const bool is_list = lexer.accept("{");
  do {
    const std::size_t width = variable.type.bytes;
    if (width > 8 || value.bytes.size() + width > variable.bytes) lexer.fail("no more elements");
    std::uint64_t bits = 0;
    if (lexer.at(Token::Kind::name) && width == 8) {
      const bool generic = lexer.accept("generic") && lexer.accept("(");
      value.pointers.push_back({value.bytes.size(), lexer.take(Token::Kind::name)});
      if (generic) lexer.expect(")");
      if (lexer.at("+") || lexer.at("-")) bits = read_literal(lexer).bits;
    } else {
      bits = read_literal(lexer).encoded(variable.type.float_bits());
    }
    const auto bytes = std::as_bytes(std::span(&bits, 1)).first(width);
    value.bytes.insert(value.bytes.end(), bytes.begin(), bytes.end());
  } while (is_list && lexer.accept(","));
  if (is_list) lexer.expect("}");
  if (!lexer.at(Token::Kind::end)) lexer.fail("';'");
  return value;
}

}  // namespace lockstep::sim::ptx
