#pragma once

#include <cstdint>
#include <string_view>

namespace lockstep::sim::ptx {

/// A stretch of a module's text, and the line on which it starts.
struct Passage {
  std::string_view text{};
  int line = 1;
};

struct Token {
  /// A directive starts with a dot. An instruction's qualifiers are directives too.
  enum class Kind : std::uint8_t { end, name, directive, number, string, symbol };

  Kind kind = Kind::end;
  std::string_view text{};
  int line = 0;
};

/// Splits PTX into tokens, one token ahead of its reader. Whatever it does not expect is a Refusal.
class Lexer {
 public:
  explicit Lexer(Passage passage);

  const Token& peek() const { return next_; }
  bool at(Token::Kind kind) const { return next_.kind == kind; }
  bool at(std::string_view text) const { return next_.text == text && !at(Token::Kind::string); }

  Token take();
  std::string_view take(Token::Kind kind);
  /// Takes the next token only if it is `text`.
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// Takes everything before the first `closer` that is outside braces, and then `closer` itself.
  Passage take_until(std::string_view closer);

  [[noreturn]] void fail(std::string_view expected) const;

 private:
  void skip_blanks();
  Token scan();

  std::string_view rest_;
  int line_;
  Token next_;
};

}  // namespace lockstep::sim::ptx
