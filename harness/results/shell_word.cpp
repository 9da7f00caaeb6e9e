#include "harness/results/shell_word.hpp"

#include <algorithm>
#include <cctype>

#include "collectives/support/text.hpp"

namespace lockstep {

std::string shell_word(const std::string& word) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-./:@,=+").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), plain)) return word;
  return "'" + joined(split(word, '\''), "'\\''") + "'";
}

}  // namespace lockstep
