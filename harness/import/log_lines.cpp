#include "harness/import/log_lines.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <re2/re2.h>

#include "collectives/support/time_text.hpp"

namespace lockstep {
namespace {

constexpr std::size_t max_line_bytes = 64 << 10;

bool has_substring(std::string_view text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

/// Removes terminal escape sequences, and replaces non-breaking spaces with plain ones.
void remove_decoration(std::string& text) {
  // `cat -v` and `gh run view --log` show the escape character as "^[".
  static const RE2 escape(R"((?:\x1b|\^\[)(?:\[[0-?]*[ -/]*[@-~]|[\]_][^\x07\x1b]*\x07|\(B))",
                          RE2::Latin1);
  if (has_substring(text, "\x1b") || has_substring(text, "^["))
    RE2::GlobalReplace(&text, escape, "");
  // Non-breaking spaces appear in tables that were copied from a web page.
  static const RE2 no_break_space(R"(\xc2\xa0)", RE2::Latin1);
  if (has_substring(text, "\xc2\xa0")) RE2::GlobalReplace(&text, no_break_space, " ");
}

/// `mpiexec -prepend-rank` labels each piece of output, so a line's label may recur inside it.
void remove_repeated_label(std::string& text) {
  static const RE2 label(R"(^(\[\d+\] ))", RE2::Latin1);
  std::string found;
  if (!text.starts_with('[') || !RE2::PartialMatch(text, label, &found)) return;
  for (std::size_t at = found.size(); (at = text.find(found, at)) != std::string::npos;)
    text.erase(at, found.size());
}

/// Whether a comma in this number could separate thousands, as in 1,024.
bool may_have_thousands(std::string_view word) {
  static const RE2 grouped(R"([1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?)", RE2::Latin1);
  return RE2::FullMatch(re2::StringPiece(word.data(), word.size()), grouped);
}

/// Turns decimal commas into points, if some number on the line shows that they are decimal.
void replace_decimal_commas(std::string& text) {
  static const RE2 number(R"(-?\d+,\d+(?:e[-+]\d+)?)", RE2::Latin1);
  if (!has_substring(text, ",")) return;
  std::vector<std::string_view> numbers = words_of(text);
  std::erase_if(numbers, [](std::string_view word) {
    return !RE2::FullMatch(re2::StringPiece(word.data(), word.size()), number);
  });
  if (std::all_of(numbers.begin(), numbers.end(), may_have_thousands)) return;
  for (const std::string_view word : numbers)
    text[static_cast<std::size_t>(word.data() - text.data()) + word.find(',')] = '.';
}

/// Splits a line among the processes that wrote it. `mpirun --tag-output` tags each piece of output
/// as it arrives, so a tag may stand anywhere in a line.
std::vector<LogLine> split_by_writer(const LogLine& whole) {
  if (!has_substring(whole.text, "<std")) return {whole};
  static const RE2 tag(
      R"((.*?)(?:[A-Z][a-z]{2} [A-Z][a-z]{2} +\d+ [\d:]{8} \d{4})?(\[[^\[\] ]*\d,\d+\](?:\[[^\]]*\])?<std(?:out|err)>):)",
      RE2::Latin1);
  std::vector<LogLine> pieces{{.number = whole.number}};
  re2::StringPiece rest(whole.text);
  for (std::string before, writer; RE2::Consume(&rest, tag, &before, &writer);) {
    pieces.back().text += before;
    if (pieces.back().writer.empty()) pieces.back().writer = writer;
    if (pieces.back().writer == writer) continue;
    pieces.back().interrupted = true;
    pieces.push_back({.number = whole.number, .writer = writer});
  }
  pieces.back().text.append(rest.data(), rest.size());
  pieces.back().unfinished = whole.unfinished;
  return pieces;
}

}  // namespace

void LogLineReader::remove_nccl_message(LogLine& line) const {
  if (!has_substring(line.text, "NCCL ") && !has_substring(line.text, "RCCL ")) return;
  static const RE2 message(
      R"(^(.*?)(\S*?)(?:\[\d{4}-[^\]]*\] \S+?)?(:\d+:\d+ \[-?\d+\] (?:\S+ ){0,2}NCCL (?:INFO|WARN|TRACE)|[NR]CCL version \d))",
      RE2::Latin1);
  // The message starts with a host's name. So the word before ":PID:TID" is a table's field, a
  // host's name, or a field with the name joined to it.
  static const RE2 field(
      R"(^(?:N/A|Pass|Fail|sum|prod|min|max|avg|none|float|double|half|-?\d+(?:[.,]\d+)?(?:e[-+]\d\d)?))");
  std::string start;
  std::string last;
  if (!RE2::PartialMatch(line.text, message, &start, &last)) return;
  std::size_t kept = 0;
  while (kept < last.size() && !hosts_.contains(std::string_view(last).substr(kept))) ++kept;
  if (kept == last.size()) {
    re2::StringPiece rest(last);
    // If the host's name starts with a digit, as 10-0-0-1 does, there is no telling where a number
    // before it ends, so nothing is kept.
    const bool is_field = RE2::Consume(&rest, field) &&
                          (rest.empty() || std::isalpha(static_cast<unsigned char>(rest[0])) != 0);
    kept = is_field ? last.size() - rest.size() : 0;
  }
  line.text = start + last.substr(0, kept);
  line.interrupted = true;
  line.unfinished = false;
}

void LogLineReader::read(std::string_view text, const std::function<void(const LogLine&)>& take) {
  // NUL bytes stand where a part of the file was lost. They end a line, but start no new number.
  const auto ends_line = [](char c) { return c == '\n' || c == '\r' || c == '\0'; };
  for (int number = 1; !text.empty();) {
    const auto length =
        static_cast<std::size_t>(std::find_if(text.begin(), text.end(), ends_line) - text.begin());
    LogLine whole{.number = number, .unfinished = length == text.size() || text[length] == '\0'};
    if (length <= max_line_bytes) whole.text = text.substr(0, length);
    text.remove_prefix(length);
    if (whole.unfinished) {
      text.remove_prefix(std::min(text.find_first_not_of('\0'), text.size()));
    } else {
      // Output that has passed through a terminal has CR CR LF in place of CR LF.
      text.remove_prefix(text.starts_with("\r\r\n") ? 3 : text.starts_with("\r\n") ? 2 : 1);
      ++number;
    }
    if (whole.text.empty()) continue;
    remove_decoration(whole.text);
    for (LogLine& line : split_by_writer(whole)) {
      remove_nccl_message(line);
      remove_repeated_label(line.text);
      replace_decimal_commas(line.text);
      take(line);
    }
  }
}

std::vector<std::string_view> words_of(std::string_view text) {
  constexpr std::string_view spaces = " \t";
  std::vector<std::string_view> words;
  for (std::size_t end = 0;;) {
    const std::size_t start = text.find_first_not_of(spaces, end);
    if (start == std::string_view::npos) return words;
    end = text.find_first_of(spaces, start);
    words.push_back(text.substr(start, end - start));
  }
}

std::optional<double> finite_number_in(std::string_view word) {
  double number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  const bool whole_word = error == std::errc() && end == word.data() + word.size();
  return whole_word && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

std::optional<std::uint64_t> whole_number_in(std::string_view word) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  return error == std::errc() && end == word.data() + word.size() ? std::optional(number)
                                                                  : std::nullopt;
}

bool is_non_finite(std::string_view word) {
  return word == "inf" || word == "nan" || word == "-nan" || word == "-inf";
}

std::string comma_note(const std::vector<std::string_view>& words) {
  const auto found = std::find_if(words.begin(), words.end(), may_have_thousands);
  if (found == words.end()) return "";
  return " (the comma in " + std::string(*found) + " may mark decimals or thousands)";
}

double rounding_of(std::string_view number) {
  const std::size_t mark = std::min(number.find_first_of("eE"), number.size());
  const std::size_t point = number.find('.');
  const double decimals = point < mark ? static_cast<double>(mark - point - 1) : 0;
  const double exponent =
      mark < number.size() ? std::strtod(std::string(number.substr(mark + 1)).c_str(), nullptr) : 0;
  return std::pow(10, exponent - decimals) / 2;
}

std::optional<std::time_t> time_in(const std::string& text) {
  static const RE2 stamp(R"((\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:?\d\d)?))",
                         RE2::Latin1);
  std::string found;
  return RE2::PartialMatch(text, stamp, &found) ? parse_time(found) : std::nullopt;
}

}  // namespace lockstep
