#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "simulator/arithmetic/form.hpp"

namespace lockstep::sim::alu {

/// The words that follow an opcode. A decoder takes those that it knows, in any order. The spelling
/// is understood only if the decoder found all that it required and left nothing over.
///
/// A list of choices is written as words with spaces between them, such as "lo hi wide".
class Qualifiers {
 public:
  /// `text` is empty or has a dot before each word, as in ".rn.ftz.f32".
  explicit Qualifiers(std::string_view text);

  bool take(std::string_view word);

  /// Returns the position in `choices` of the word that it took.
  std::optional<int> take_one_of(std::string_view choices);
  int require_one_of(std::string_view choices);

  /// Takes the first type that is left, which must be one of `choices`.
  Type require_type(std::string_view choices);

  /// Takes .rn, .rz, .rm or .rp.
  std::optional<Rounding> take_rounding();

  void require(bool condition) { refused_ = refused_ || !condition; }
  bool understood() const { return !refused_ && words_.empty(); }

 private:
  std::vector<std::string_view> words_;
  bool refused_ = false;
};

}  // namespace lockstep::sim::alu
