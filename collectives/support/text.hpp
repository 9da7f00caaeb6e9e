#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Formatting helpers, so that all messages write numbers, lists and suggestions in the same way.
namespace lockstep {

/// Groups the digits: 40961 gives "40,961".
std::string with_commas(std::uint64_t number);

/// Writes a number and its noun, such as "1 rank" or "3 ranks".
std::string counted(std::uint64_t number, std::string_view noun);

/// Writes a size in binary units, such as "12 B" or "1.5 MiB".
std::string byte_size(std::uint64_t bytes);

/// Returns "in place" or "out of place".
std::string placement(bool in_place);

std::string joined(const std::vector<std::string>& words, std::string_view separator = ", ");

/// Writes ascending numbers in the form that `--ranks` takes, such as "1, 2, 5..8".
std::string number_ranges(const std::vector<int>& numbers);

/// Writes "rank 2", "ranks 1 and 2" or "ranks 0, 3..7".
std::string rank_list(const std::vector<int>& ranks);

std::vector<std::string> split(std::string_view text, char separator);

std::string lower_case(std::string_view text);

/// Returns the choice of which `word` is probably a typo, or "" if none is close enough.
std::string near_miss(std::string_view word, const std::vector<std::string>& choices);

/// Returns a suggestion such as "; did you mean 'f32'?", or "" if no choice is close enough.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& choices);

/// Returns a message such as "unknown type 'f33'; did you mean 'f32'? (choose from ...)".
std::string unknown_word(std::string_view kind, std::string_view word,
                         const std::vector<std::string>& choices);

/// Replaces each decimal or hexadecimal number with "N", so that messages that differ only in their
/// numbers compare equal.
std::string without_numbers(std::string_view text);

/// Makes text from an outside source safe to print. The result is valid UTF-8: a tab becomes a
/// space, and each byte that is invalid or belongs to a control character other than a newline
/// becomes "?".
std::string printable(std::string_view text);

}  // namespace lockstep
