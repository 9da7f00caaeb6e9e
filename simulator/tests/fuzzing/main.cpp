// libFuzzer's entry points.

#include <cstdlib>
#include <random>
#include <vector>

#include "simulator/tests/fuzzing/readers.hpp"

namespace {

const std::string reader = std::getenv("LOCKSTEP_READER");

/// Returns the runs of text between separators.
std::vector<std::string_view> parts_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (std::size_t at = 0; (at = text.find_first_not_of(separators, at)) != std::string::npos;) {
    parts.push_back(text.substr(at, text.find_first_of(separators, at) - at));
    at += parts.back().size();
  }
  return parts;
}

/// Replaces a line, an operand or a word with another of the same text, or with an awkward number.
std::string with_one_part_replaced(std::string_view text, std::minstd_rand& random) {
  static constexpr std::string_view separators[] = {"\n", " \t\n,;", " \t\n,;.[](){}<>+"};
  static constexpr std::string_view awkward[] = {
      "",     "0",     "-1",         "3",          "32",          "33",
      "1024", "65536", "0x7fffffff", "0xffffffff", "0x100000000", "0x7fffffffffffffff"};
  const auto parts = parts_of(text, separators[random() % std::size(separators)]);
  if (parts.empty()) return {};
  const std::string_view old = parts[random() % parts.size()];
  std::string_view replacement = parts[random() % parts.size()];
  // A part that starts in the same way is likely to be of the same kind.
  for (int tries = 0; tries < 20 && replacement[0] != old[0]; ++tries) {
    replacement = parts[random() % parts.size()];
  }
  if (random() % 4 == 0) replacement = awkward[random() % std::size(awkward)];
  return std::string(text).replace(static_cast<std::size_t>(old.data() - text.data()), old.size(),
                                   replacement);
}

}  // namespace

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t most);

/// Changing bytes nearly always breaks the syntax of PTX, and then nothing but the lexer is tried.
extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  std::minstd_rand random(seed);
  if (reader != "ptx" || random() % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  return with_one_part_replaced({data, size}, random).copy(data, most);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  lockstep::sim::read_or_refuse(reader, {data, size});
  return 0;
}
