#include "simulator/ptx/lexer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "simulator/values/report.hpp"

namespace lockstep::sim::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_in_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' || c == '$';
}

std::size_t end_of_name(std::string_view text, std::size_t from) {
  while (from < text.size() && is_in_name(text[from])) ++from;
  return from;
}

std::size_t end_of_directive(std::string_view text) {
  std::size_t end = end_of_name(text, 1);
  while (text.substr(end).starts_with("::")) end = end_of_name(text, end + 2);
  return end;
}

std::size_t end_of_number(std::string_view text) {
  std::size_t end = end_of_name(text, 0);
  if (text.substr(end).starts_with('.')) end = end_of_name(text, end + 1);
  const std::string_view so_far = text.substr(0, end);
  const bool awaits_exponent = so_far.find_first_not_of("0123456789.") == end - 1 &&
                               (so_far.back() == 'e' || so_far.back() == 'E');
  if (awaits_exponent && end < text.size() && (text[end] == '+' || text[end] == '-')) {
    end = end_of_name(text, end + 1);
  }
  return end;
}

std::size_t end_of_string(std::string_view text) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2U : 1U;
  return std::min(end + 1, text.size());
}

}  // namespace

Lexer::Lexer(Passage passage) : rest_(passage.text), line_(passage.line), next_(scan()) {}

void Lexer::skip_blanks() {
  while (!rest_.empty()) {
    std::size_t length = 1;
    if (rest_.starts_with("//")) {
      length = std::min(rest_.find('\n'), rest_.size());
    } else if (rest_.starts_with("/*")) {
      length = std::min(rest_.find("*/", 2), rest_.size() - 2) + 2;
    } else if (static_cast<unsigned char>(rest_[0]) > ' ') {
      return;
    }
    line_ += static_cast<int>(std::ranges::count(rest_.substr(0, length), '\n'));
    rest_.remove_prefix(length);
  }
}

Token Lexer::scan() {
  using enum Token::Kind;
  skip_blanks();
  const auto cut = [&](Token::Kind kind, std::size_t length) {
    const Token token{kind, rest_.substr(0, length), line_};
    rest_.remove_prefix(length);
    return token;
  };
  if (rest_.empty()) return cut(end, 0);
  const char first = rest_[0];
  if (is_digit(first)) return cut(number, end_of_number(rest_));
  if (first == '.') return cut(directive, end_of_directive(rest_));
  if (first == '"') return cut(string, end_of_string(rest_));
  if (is_in_name(first) || (first == '%' && end_of_name(rest_, 1) > 1)) {
    return cut(name, end_of_name(rest_, 1));
  }
  return cut(symbol, rest_.starts_with("<<") || rest_.starts_with(">>") ? 2 : 1);
}

Token Lexer::take() {
  if (at(Token::Kind::end)) fail("more text");
  return std::exchange(next_, scan());
}

std::string_view Lexer::take(Token::Kind kind) {
  constexpr std::string_view kinds[]{"the end",  "a name",   "a directive",
                                     "a number", "a string", "a symbol"};
  if (!at(kind)) fail(kinds[static_cast<int>(kind)]);
  return take().text;
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) fail(fmt::format("'{}'", text));
}

Passage Lexer::take_until(std::string_view closer) {
  const Token first = next_;
  for (int depth = 0; depth > 0 || !at(closer); take()) {
    if (at(Token::Kind::end)) fail(fmt::format("'{}'", closer));
    depth += static_cast<int>(at("{")) - static_cast<int>(at("}"));
  }
  return {{first.text.begin(), take().text.begin()}, first.line};
}

void Lexer::fail(std::string_view expected) const {
  std::string found(next_.text.substr(0, 40));
  std::ranges::replace_if(
      found, [](char c) { return c < ' ' || c > '~'; }, '?');
  throw Refusal(fmt::format("line {} of the PTX has {} where the simulator expects {}", next_.line,
                            found.empty() ? "nothing" : "'" + found + "'", expected));
}

}  // namespace lockstep::sim::ptx
