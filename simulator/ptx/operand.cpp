#include "simulator/ptx/operand.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "simulator/values/limits.hpp"

namespace lockstep::sim::ptx {
namespace {

Literal read_number(Lexer& lexer) {
  if (lexer.accept("WARP_SZ")) return {.bits = 32};
  if (!lexer.at(Token::Kind::number)) lexer.fail("a number");
  std::string_view text = lexer.peek().text;
  const auto parse = [&](std::size_t prefix, auto value, auto... base) {
    const char* const end = text.data() + text.size();
    const auto result = std::from_chars(text.data() + prefix, end, value, base...);
    if (result.ec != std::errc{} || result.ptr != end) lexer.fail("a number");
    lexer.take();
    return std::bit_cast<std::uint64_t>(value);
  };
  if (text.ends_with('U')) text.remove_suffix(1);
  const std::uint64_t integer = 0;
  switch (text.size() > 2 && text[0] == '0' ? text[1] | 0x20 : 0) {
    case 'f': return {Literal::Kind::f32, parse(2, integer, 16)};
    case 'd': return {Literal::Kind::f64, parse(2, integer, 16)};
    case 'x': return {.bits = parse(2, integer, 16)};
    case 'b': return {.bits = parse(2, integer, 2)};
    default: break;
  }
  if (text.find_first_of(".eE") != text.npos) return {Literal::Kind::f64, parse(0, 0.0)};
  return {.bits = parse(0, integer, text[0] == '0' ? 8 : 10)};
}

/// Returns how tightly the next token binds as a binary operator, or 0 if it is not one.
int precedence_at(const Lexer& lexer) {
  constexpr std::pair<std::string_view, int> operators[]{
      {"|", 1}, {"^", 2}, {"&", 3}, {"<<", 4}, {">>", 4}, {"+", 5}, {"-", 5}, {"*", 6}, {"/", 6}};
  if (!lexer.at(Token::Kind::symbol)) return 0;
  for (const auto& [symbol, precedence] : operators) {
    if (lexer.at(symbol)) return precedence;
  }
  return 0;
}

Literal read_expression(Lexer& lexer, int weakest, int depth);

Literal read_term(Lexer& lexer, int depth) {
  if (depth > max_ptx_nesting) lexer.fail("an expression that is nested less deeply");
  if (lexer.accept("+")) return read_term(lexer, depth + 1);
  if (lexer.accept("~")) return {.bits = ~read_term(lexer, depth + 1).bits};
  if (lexer.accept("-")) {
    const auto [kind, bits] = read_term(lexer, depth + 1);
    if (kind == Literal::Kind::integer) return {kind, -bits};
    return {kind, bits ^ (std::uint64_t{1} << (kind == Literal::Kind::f32 ? 31 : 63))};
  }
  if (!lexer.accept("(")) return read_number(lexer);
  const Literal inner = read_expression(lexer, 1, depth + 1);
  lexer.expect(")");
  return inner;
}

Literal read_expression(Lexer& lexer, int weakest, int depth) {
  Literal left = read_term(lexer, depth);
  for (int precedence; (precedence = precedence_at(lexer)) >= weakest;) {
    const char symbol = lexer.take().text[0];
    const Literal right = read_expression(lexer, precedence + 1, depth + 1);
    // What these two do with the top bit depends on types that are not tracked here.
    const bool depends_on_sign = (symbol == '/' || symbol == '>') && (left.bits | right.bits) >> 63;
    if (left.kind != Literal::Kind::integer || right.kind != Literal::Kind::integer ||
        depends_on_sign || (symbol == '/' && right.bits == 0)) {
      lexer.fail("a simpler expression before it");
    }
    switch (symbol) {
      case '|': left.bits |= right.bits; break;
      case '^': left.bits ^= right.bits; break;
      case '&': left.bits &= right.bits; break;
      case '<': left.bits <<= right.bits & 63; break;
      case '>': left.bits >>= right.bits & 63; break;
      case '+': left.bits += right.bits; break;
      case '-': left.bits -= right.bits; break;
      case '*': left.bits *= right.bits; break;
      default: left.bits /= right.bits;
    }
  }
  return left;
}

Operand read_scalar(Lexer& lexer) {
  Operand operand{.negated = lexer.accept("!")};
  if (!operand.negated && (!lexer.at(Token::Kind::name) || lexer.at("WARP_SZ"))) {
    operand.literal = read_literal(lexer);
    return operand;
  }
  operand.kind = Operand::Kind::name;
  operand.name = lexer.take(Token::Kind::name);
  if (lexer.at(Token::Kind::directive)) operand.component = lexer.take().text;
  if (lexer.at("+") || lexer.at("-")) operand.offset = read_literal(lexer).bits;
  return operand;
}

}  // namespace

std::uint64_t Literal::encoded(int float_bits) const {
  if (float_bits != 32 && float_bits != 64) return bits;
  if (kind == (float_bits == 32 ? Kind::f32 : Kind::f64)) return bits;
  auto value = static_cast<double>(static_cast<std::int64_t>(bits));
  if (kind == Kind::f32) value = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (kind == Kind::f64) value = std::bit_cast<double>(bits);
  return float_bits == 32 ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                          : std::bit_cast<std::uint64_t>(value);
}

Literal read_literal(Lexer& lexer) { return read_expression(lexer, 1, 0); }

std::uint64_t read_count(Lexer& lexer, std::uint64_t limit) {
  const Lexer before = lexer;
  const Literal count = read_number(lexer);
  if (count.kind != Literal::Kind::integer || count.bits > limit) {
    before.fail(fmt::format("a whole number of at most {}", limit));
  }
  return count.bits;
}

Operand read_operand(Lexer& lexer) {
  if (lexer.accept("[")) {
    Operand address = read_scalar(lexer);
    address.kind = Operand::Kind::address;
    address.offset += address.literal.bits;
    lexer.expect("]");
    return address;
  }
  Operand list{.kind = Operand::Kind::list};
  if (lexer.accept("{")) {
    do {
      if (list.parts.size() == max_vector_elements) lexer.fail("a shorter vector");
      list.parts.push_back(read_scalar(lexer));
    } while (lexer.accept(","));
    lexer.expect("}");
    return list.parts.size() == 1 ? list.parts[0] : list;
  }
  Operand first = read_scalar(lexer);
  if (!lexer.accept("|")) return first;
  list.parts = {std::move(first), read_scalar(lexer)};
  return list;
}

}  // namespace lockstep::sim::ptx
