#include "harness/cli/values.hpp"

#include <charconv>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include <fmt/core.h>

namespace lockstep {
namespace {

/// Parses a positive number followed by one of the units. Returns 0 for anything else.
double parse_quantity(std::string_view text, const std::map<std::string_view, double>& units) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const auto unit = units.find(text.substr(static_cast<std::size_t>(end - text.data())));
  return error == std::errc() && unit != units.end() && number > 0 ? number * unit->second : 0;
}

}  // namespace

std::uint64_t parse_whole(std::string_view text, std::uint64_t min, std::uint64_t max) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < min || number > max) {
    throw UsageError(
        fmt::format("expected a whole number from {} to {}, not '{}'", min, max, text));
  }
  return number;
}

std::vector<std::string> parse_items(std::string_view text) {
  std::vector<std::string> items = split(text, ',');
  for (std::string& item : items) {
    item.erase(item.find_last_not_of(' ') + 1);
    item.erase(0, item.find_first_not_of(' '));
  }
  return items;
}

std::vector<int> parse_worlds(std::string_view text, int max) {
  const auto limit = static_cast<std::uint64_t>(max);
  std::set<int> worlds;
  for (const std::string& item : parse_items(text)) {
    if (item.find('-') != std::string::npos && item[0] != '-') {
      throw UsageError(
          fmt::format("write the range '{}' as {}", item, joined(split(item, '-'), "..")));
    }
    const std::size_t dots = item.find("..");
    const std::uint64_t first = parse_whole(item.substr(0, dots), 1, limit);
    const std::uint64_t last =
        dots == std::string::npos ? first : parse_whole(item.substr(dots + 2), first, limit);
    for (std::uint64_t world = first; world <= last; ++world)
      worlds.insert(static_cast<int>(world));
  }
  return {worlds.begin(), worlds.end()};
}

std::vector<std::size_t> parse_counts(std::string_view text, std::size_t max) {
  std::set<std::size_t> counts;
  for (const std::string& item : parse_items(text)) {
    if (item.size() > 1 && item[0] == '0')
      throw UsageError(
          fmt::format("a comma separates two counts; write '{}' without commas", text));
    const bool suffixed =
        !item.empty() && std::isalpha(static_cast<unsigned char>(item.back())) != 0;
    const std::size_t count = item.starts_with("2^")
                                  ? std::size_t{1} << parse_whole(item.substr(2), 0, 63)
                              : suffixed ? parse_bytes(item)
                                         : parse_whole(item, 0, max);
    if (count > max) throw UsageError(fmt::format("{} is above the limit of {}", item, max));
    counts.insert(count);
  }
  return {counts.begin(), counts.end()};
}

double parse_seconds(std::string_view text) {
  const double seconds = parse_quantity(text, {{"", 1},
                                               {"us", 1e-6},
                                               {"\u00b5s", 1e-6},
                                               {"ns", 1e-9},
                                               {"ms", 1e-3},
                                               {"s", 1},
                                               {"m", 60},
                                               {"min", 60},
                                               {"h", 3600}});
  if (seconds == 0 || seconds > 1e7)
    throw UsageError(fmt::format("expected a time such as 500ms, 10s, 2m or 1h, not '{}'", text));
  return seconds;
}

std::uint64_t parse_bytes(std::string_view text) {
  std::string upper(text);
  for (char& letter : upper)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  const double bytes = parse_quantity(upper, {{"", 1},
                                              {"B", 1},
                                              {"K", 0x1p10},
                                              {"KIB", 0x1p10},
                                              {"M", 0x1p20},
                                              {"MIB", 0x1p20},
                                              {"G", 0x1p30},
                                              {"GIB", 0x1p30}});
  if (bytes < 1 || bytes > 0x1p50)
    throw UsageError(fmt::format("expected a size such as 512, 64K, 25M or 1G, not '{}'", text));
  return static_cast<std::uint64_t>(std::llround(bytes));
}

double parse_bandwidth(std::string_view text) {
  std::string compact(text);
  std::erase(compact, ' ');
  const double rate = parse_quantity(compact, {{"", 1},
                                               {"B/s", 1},
                                               {"kB/s", 1e3},
                                               {"MB/s", 1e6},
                                               {"GB/s", 1e9},
                                               {"TB/s", 1e12},
                                               {"MiB/s", 0x1p20},
                                               {"GiB/s", 0x1p30},
                                               {"Mb/s", 1e6 / 8},
                                               {"Gb/s", 1e9 / 8},
                                               {"Tb/s", 1e12 / 8},
                                               {"Mbps", 1e6 / 8},
                                               {"Gbps", 1e9 / 8},
                                               {"Gbit/s", 1e9 / 8}});
  // A small bare number was surely meant in another unit.
  if (rate < 1e4 || rate > 1e18)
    throw UsageError(
        fmt::format("expected a bandwidth such as 600GB/s or 400Gb/s, not '{}'", text));
  return rate;
}

double parse_share(std::string_view text) {
  if (text == "0" || text == "0%") return 0;
  const double share = parse_quantity(text, {{"", 1}, {"%", 0.01}});
  if (share == 0 || (share >= 1 && !text.ends_with('%')) || share > 100)
    throw UsageError(fmt::format("expected a share such as 3% or 0.03, not '{}'", text));
  return share;
}

double parse_amount(std::string_view text) {
  const double amount = parse_quantity(
      text, {{"", 1}, {"K", 1e3}, {"k", 1e3}, {"M", 1e6}, {"B", 1e9}, {"G", 1e9}, {"T", 1e12}});
  if (amount < 1e-12 || amount > 1e18)
    throw UsageError(fmt::format("expected a positive number such as 1.3e9 or 7B, not '{}'", text));
  return amount;
}

std::uint64_t parse_seed(std::string_view text) {
  return text == "random" ? std::random_device()() : parse_whole(text, 0, UINT64_MAX);
}

}  // namespace lockstep
