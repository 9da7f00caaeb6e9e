#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "collectives/support/errors.hpp"
#include "collectives/support/text.hpp"

// Converts enums to and from their names. An enum takes part by overloading `spellings(Enum)` in
// its own namespace.
namespace lockstep {

struct Spellings {
  std::string_view kind;           ///< What messages call the enum, such as "type".
  std::vector<std::string> names;  ///< The names, in the order of the enumerators.
  /// Pairs of an alias and the name that it stands for.
  std::vector<std::pair<std::string, std::string>> aliases{};
};

template <class Enum>
const std::string& name_of(Enum value) {
  return spellings(value).names.at(static_cast<std::size_t>(value));
}

template <class Enum>
std::vector<Enum> every() {
  std::vector<Enum> values(spellings(Enum{}).names.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<Enum>(i);
  return values;
}

template <class Enum>
Enum parse(std::string_view word) {
  const Spellings& known = spellings(Enum{});
  for (const auto& [alias, name] : known.aliases) {
    if (word == alias) word = name;
  }
  const auto found = std::find(known.names.begin(), known.names.end(), word);
  if (found == known.names.end()) throw UsageError(unknown_word(known.kind, word, known.names));
  return static_cast<Enum>(found - known.names.begin());
}

template <class Items>
std::vector<std::string> names_of(const Items& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const auto value : values) names.push_back(name_of(value));
  return names;
}

template <class Items, class Item>
bool contains(const Items& items, const Item& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

}  // namespace lockstep
