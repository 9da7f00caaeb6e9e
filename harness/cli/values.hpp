#pragma once

#include "collectives/support/names.hpp"

// Parsers for the values of flags. Each throws a UsageError that says what it expected.
namespace lockstep {

std::uint64_t parse_whole(std::string_view text, std::uint64_t min, std::uint64_t max);
/// Parses a list such as "2,3,5..8". The result is ascending and has no repeats.
std::vector<int> parse_worlds(std::string_view text, int max);
/// Parses comma-separated counts such as "1000", "64K" or "2^33". The result is ascending and has
/// no repeats.
std::vector<std::size_t> parse_counts(std::string_view text, std::size_t max);
/// Parses "500ms", "10s", "2m", "1h", or a bare number of seconds.
double parse_seconds(std::string_view text);
/// Parses a size in which K, M and G are powers of 1024, as KiB, MiB and GiB are.
std::uint64_t parse_bytes(std::string_view text);
/// Parses "600GB/s" or "400Gb/s", where G is 10^9, or a bare number of bytes a second.
double parse_bandwidth(std::string_view text);
/// Parses "3%" or "0.03".
double parse_share(std::string_view text);
/// Parses "1.3e9", "7B" or "125M", where the letters are powers of 1000.
double parse_amount(std::string_view text);
/// Parses a number, or draws one for "random".
std::uint64_t parse_seed(std::string_view text);
/// Splits a list at its commas, and removes the spaces around each item.
std::vector<std::string> parse_items(std::string_view text);

/// Parses a list of names such as "f32,u64", or "all".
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
