#pragma once

#include "collectives/support/names.hpp"

// The values of flags. Each throws a UsageError that says what is expected.
namespace lockstep {

std::uint64_t parse_whole(std::string_view text, std::uint64_t least, std::uint64_t most);
/// "2,3,5..8", ascending and without repeats.
std::vector<int> parse_worlds(std::string_view text, int most);
/// "1000", "64K" or "2^33", between commas; ascending and without repeats.
std::vector<std::size_t> parse_counts(std::string_view text, std::size_t most);
/// "500ms", "10s", "2m", "1h", or a bare number of seconds.
double parse_seconds(std::string_view text);
/// K, M and G are powers of 1024, as are KiB, MiB and GiB.
std::uint64_t parse_bytes(std::string_view text);
/// "600GB/s" or "400Gb/s", with G as 10^9; or a bare number of bytes a second.
double parse_bandwidth(std::string_view text);
/// "3%" or "0.03".
double parse_share(std::string_view text);
/// "1.3e9", "7B" or "125M", in powers of 1000.
double parse_amount(std::string_view text);
/// A number, or "random".
std::uint64_t parse_seed(std::string_view text);
/// The items between commas, without the spaces around them.
std::vector<std::string> parse_items(std::string_view text);

/// "f32,u64", or "all".
template <class Enum>
std::vector<Enum> parse_list(std::string_view text) {
  if (text == "all") return every<Enum>();
  std::vector<Enum> values;
  for (const std::string& word : parse_items(text)) values.push_back(parse<Enum>(word));
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

}  // namespace lockstep
