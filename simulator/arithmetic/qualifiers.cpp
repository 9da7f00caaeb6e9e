#include "simulator/arithmetic/qualifiers.hpp"

#include <algorithm>

#include "simulator/arithmetic/float_formats.hpp"

namespace lockstep::sim::alu {
namespace {

/// Removes the first word from `text`, with the separator after it, and returns the word.
std::string_view pop_word(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

std::optional<int> position_in(std::string_view choices, std::string_view word) {
  for (int position = 0; !choices.empty(); ++position) {
    if (pop_word(choices, ' ') == word) return position;
  }
  return std::nullopt;
}

struct NamedType {
  std::string_view name;
  Type type;
};

constexpr NamedType named_types[] = {
    {"pred", {Type::untyped, 1}},
    {"b16", {Type::untyped, 16}},
    {"b32", {Type::untyped, 32}},
    {"b64", {Type::untyped, 64}},
    {"u2", {Type::unsigned_integer, 2}},
    {"u4", {Type::unsigned_integer, 4}},
    {"u8", {Type::unsigned_integer, 8}},
    {"u16", {Type::unsigned_integer, 16}},
    {"u32", {Type::unsigned_integer, 32}},
    {"u64", {Type::unsigned_integer, 64}},
    {"s2", {Type::signed_integer, 2}},
    {"s4", {Type::signed_integer, 4}},
    {"s8", {Type::signed_integer, 8}},
    {"s16", {Type::signed_integer, 16}},
    {"s32", {Type::signed_integer, 32}},
    {"s64", {Type::signed_integer, 64}},
    {"e4m3", e4m3},
    {"e5m2", e5m2},
    {"f16", f16},
    {"bf16", bf16},
    {"tf32", tf32},
    {"f32", f32},
    {"f64", f64},
};

std::optional<Type> type_named(std::string_view name) {
  const bool pair = name.ends_with("x2");
  if (pair) name.remove_suffix(2);
  for (NamedType named : named_types) {
    named.type.pair = pair;
    if (named.name == name) return named.type;
  }
  return std::nullopt;
}

}  // namespace

Qualifiers::Qualifiers(std::string_view text) {
  require(!text.ends_with('.'));
  pop_word(text, '.');
  while (!text.empty()) words_.push_back(pop_word(text, '.'));
}

bool Qualifiers::take(std::string_view word) { return take_one_of(word).has_value(); }

std::optional<int> Qualifiers::take_one_of(std::string_view choices) {
  for (auto word = words_.begin(); word != words_.end(); ++word) {
    if (const std::optional<int> position = position_in(choices, *word)) {
      words_.erase(word);
      return position;
    }
  }
  return std::nullopt;
}

int Qualifiers::require_one_of(std::string_view choices) {
  const std::optional<int> position = take_one_of(choices);
  require(position.has_value());
  return position.value_or(0);
}

Type Qualifiers::require_type(std::string_view choices) {
  for (auto word = words_.begin(); word != words_.end(); ++word) {
    if (const std::optional<Type> type = type_named(*word)) {
      require(position_in(choices, *word).has_value());
      words_.erase(word);
      return *type;
    }
  }
  require(false);
  return {};
}

std::optional<Rounding> Qualifiers::take_rounding() {
  const std::optional<int> position = take_one_of("rn rz rm rp");
  if (!position) return std::nullopt;
  return static_cast<Rounding>(*position);
}

}  // namespace lockstep::sim::alu
