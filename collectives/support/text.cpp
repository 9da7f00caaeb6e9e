#include "collectives/support/text.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>

#include <fmt/core.h>
#include <utf8.h>

namespace lockstep {
namespace {

/// Counts the insertions, deletions, replacements and swaps of adjacent letters that turn `a` into
/// `b`, ignoring case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [](char x, char y) {
    return std::tolower(static_cast<unsigned char>(x)) ==
           std::tolower(static_cast<unsigned char>(y));
  };
  std::vector<std::size_t> before(b.size() + 1), above(b.size() + 1), row(b.size() + 1);
  std::iota(above.begin(), above.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = above[j - 1] + (same(a[i - 1], b[j - 1]) ? 0 : 1);
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, replaced});
      const bool swapped = i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]);
      if (swapped) row[j] = std::min(row[j], before[j - 2] + 1);
    }
    before.swap(above);
    above.swap(row);
  }
  return above.back();
}

/// Whether a code point is a newline, or is neither a control character nor one of the two
/// noncharacters that XML forbids.
bool is_printable(char32_t point) {
  const bool control = point < 0x20 || (point >= 0x7f && point < 0xa0);
  return point == '\n' || !(control || point == 0xfffe || point == 0xffff);
}

}  // namespace

std::string with_commas(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string counted(std::uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : "s");
}

std::string byte_size(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto size = static_cast<double>(bytes) / 1024;
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    if (size < 1024) return fmt::format("{:.4g} {}", size, unit);
    size /= 1024;
  }
  return fmt::format("{:.4g} TiB", size);
}

std::string placement(bool in_place) { return in_place ? "in place" : "out of place"; }

std::string joined(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i > 0) text += separator;
    text += words[i];
  }
  return text;
}

std::string number_ranges(const std::vector<int>& numbers) {
  std::vector<std::string> parts;
  for (std::size_t first = 0; first < numbers.size();) {
    std::size_t end = first + 1;
    while (end < numbers.size() && numbers[end] == numbers[end - 1] + 1) ++end;
    const bool run = end - first > 2;
    parts.push_back(run ? fmt::format("{}..{}", numbers[first], numbers[end - 1])
                        : std::to_string(numbers[first]));
    first = run ? end : first + 1;
  }
  return joined(parts);
}

std::string rank_list(const std::vector<int>& ranks) {
  if (ranks.size() == 2) return fmt::format("ranks {} and {}", ranks[0], ranks[1]);
  return (ranks.size() == 1 ? "rank " : "ranks ") + number_ranges(ranks);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (;;) {
    const std::size_t end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string near_miss(std::string_view word, const std::vector<std::string>& choices) {
  word = word.substr(0, 200);
  const auto best = std::min_element(choices.begin(), choices.end(), [&](auto& a, auto& b) {
    return edit_distance(word, a) < edit_distance(word, b);
  });
  if (best == choices.end()) return "";
  // Allow one edit for every four letters, and at most three. A flag's dashes do not count.
  const std::size_t letters = word.size() - std::min(word.find_first_not_of('-'), word.size());
  const std::size_t max_edits = letters < 2 ? 0 : std::clamp<std::size_t>(letters / 4, 1, 3);
  return edit_distance(word, *best) <= max_edits ? *best : "";
}

std::string did_you_mean(std::string_view word, const std::vector<std::string>& choices) {
  const std::string meant = near_miss(word, choices);
  return meant.empty() ? "" : fmt::format("; did you mean '{}'?", meant);
}

std::string unknown_word(std::string_view kind, std::string_view word,
                         const std::vector<std::string>& choices) {
  std::string message = fmt::format("unknown {} '{}'", kind, printable(word.substr(0, 200)));
  message += did_you_mean(word, choices);
  if (choices.size() > 1 && choices.size() <= 16) {
    message += fmt::format(" (choose from {})", joined(choices));
  }
  return message;
}

std::string without_numbers(std::string_view text) {
  std::string rest;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t number = std::min(text.find_first_of("0123456789", at), text.size());
    rest += text.substr(at, number - at);
    if (number < text.size()) rest += 'N';
    at = text.find_first_not_of(text.substr(number, 2) == "0x" ? "0123456789abcdefx" : "0123456789",
                                number);
  }
  return rest;
}

std::string printable(std::string_view text) {
  std::string clean;
  for (auto at = text.begin(); at != text.end();) {
    for (const auto invalid = utf8::find_invalid(at, text.end()); at != invalid;) {
      const auto start = at;
      const char32_t point = utf8::next(at, invalid);
      if (is_printable(point)) {
        clean.append(start, at);
      } else {
        clean.append(static_cast<std::size_t>(at - start), point == '\t' ? ' ' : '?');
      }
    }
    if (at == text.end()) break;
    clean += '?';
    ++at;
  }
  return clean;
}

}  // namespace lockstep
