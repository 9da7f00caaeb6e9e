#pragma once

#include <string>

namespace lockstep {

/// Quotes the word, if necessary, so that it can be pasted into a shell as one argument.
std::string shell_word(const std::string& word);

}  // namespace lockstep
