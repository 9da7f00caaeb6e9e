#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The wording that all messages share.
namespace lockstep {

/// 40961 reads "40,961".
std::string with_commas(std::uint64_t number);

/// "1 rank", "3 ranks".
std::string counted(std::uint64_t number, std::string_view noun);

/// "12 B", "1.5 MiB".
std::string byte_size(std::uint64_t bytes);

/// "in place", "out of place".
std::string placement(bool in_place);

std::string joined(const std::vector<std::string>& words, std::string_view separator = ", ");

/// Ascending numbers as `--ranks` takes them: "1, 2, 5..8".
std::string number_ranges(const std::vector<int>& numbers);

/// "rank 2", "ranks 1 and 2", "ranks 0, 3..7".
std::string rank_list(const std::vector<int>& ranks);

std::vector<std::string> split(std::string_view text, char separator);

/// The choice that `word` is a slip of the fingers for; empty if no choice is that close.
std::string near_miss(std::string_view word, const std::vector<std::string>& choices);

/// "; did you mean 'f32'?" for a near miss, and otherwise nothing.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& choices);

/// "unknown type 'f33'; did you mean 'f32'? (choose from ...)".
std::string unknown_word(std::string_view kind, std::string_view word,
                         const std::vector<std::string>& choices);

/// With each number, decimal or 0x..., as "N": what two messages of one kind have in common.
std::string without_numbers(std::string_view text);

/// Valid UTF-8 with no control characters but newlines, for text that comes from outside.
std::string printable(std::string_view text);

}  // namespace lockstep
