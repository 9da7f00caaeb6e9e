#include "harness/import/size_table.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include <fmt/core.h>
#include <re2/re2.h>

namespace lockstep {
namespace {

constexpr double microsecond = 1e-6;
/// Both benchmarks print their figures with this many decimals.
constexpr std::size_t printed_decimals = 2;
/// A size must leave room to be multiplied by the largest world.
constexpr std::uint64_t max_row_size = UINT64_MAX >> 24;

bool is_digit_byte(unsigned char letter) { return std::isdigit(letter) != 0; }

std::size_t decimals_of(std::string_view number) {
  const std::size_t point = number.find('.');
  return point == std::string_view::npos ? 0 : number.size() - point - 1;
}

/// The text from the first of the words to the last, which must all point into one line.
std::string_view text_of(const std::vector<std::string_view>& words) {
  const auto before_last = static_cast<std::size_t>(words.back().data() - words.front().data());
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the length is given.
  return {words.front().data(), before_last + words.back().size()};
}

bool is_padded(std::string_view text) {
  return text.find("  ") != std::string_view::npos || text.find('\t') != std::string_view::npos;
}

/// Whether the words could name the columns of a table: there is one for each, apart from units,
/// and they are no sentence.
bool could_be_heading(std::vector<std::string_view> words, std::size_t columns) {
  std::erase_if(words, [](std::string_view word) {
    return word == "#" || word.starts_with('(') || word.starts_with('[');
  });
  return words.size() == columns && std::ranges::none_of(words, [](std::string_view word) {
           return is_digit_byte(static_cast<unsigned char>(word[0])) ||
                  word.find_first_of(":,!") != std::string_view::npos || word.ends_with('.');
         });
}

/// Whether the text has the form of a message from a library or a launcher. That starts with its
/// source or its severity, or is framed by dashes.
bool is_message(std::string_view text) {
  static const RE2 message(R"((?i):(?:\s|$)|\](?:\s|$)|\b(?:warn|info\b|error)|^[-=*]{4})",
                           RE2::Latin1);
  return RE2::PartialMatch(re2::StringPiece(text.data(), text.size()), message);
}

}  // namespace

SizeTable::SizeTable(LogContext& log, const LogLine& header, std::size_t start, TableShape shape)
    : log_(log),
      shape_(std::move(shape)),
      writer_(header.writer),
      prefix_(header.text.substr(0, start)),
      last_line_(header.number) {
  prefix_.erase(prefix_.find_last_not_of(" \t") + 1);
  const std::string_view names = text_of(words_of(std::string_view(header.text).substr(start)));
  look_ = {names.size(), is_padded(names), printed_decimals};
}

/// Only one rank prints a table, so its rows have the header's tag and label, such as srun's "0:".
bool SizeTable::is_from_writer(const LogLine& line) const {
  static const RE2 label(R"(\d+:|\[\d+\])", RE2::Latin1);
  const Fields ours = words_of(prefix_);
  const Fields theirs = words_of(line.text);
  for (std::size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
    if (!theirs[i].starts_with(ours[i]) && RE2::FullMatch(std::string(ours[i]), label))
      return false;
  }
  return line.writer == writer_;
}

SizeTable::Fields SizeTable::without_prefix(std::string_view text) const {
  // A prefix that never changes may be joined to the size. One that does, such as a timestamp, has
  // as many words in every line.
  if (!prefix_.empty() && !is_digit_byte(static_cast<unsigned char>(prefix_.back())) &&
      text.starts_with(prefix_))
    return words_of(text.substr(prefix_.size()));
  Fields words = words_of(text);
  words.erase(words.begin(),
              words.begin() + std::min(std::ssize(words_of(prefix_)), std::ssize(words)));
  return words;
}

std::optional<TableRow> SizeTable::read_row(const Fields& fields, const LogLine& line) const {
  using Column = TableShape::Column;
  const std::size_t count = shape_.columns.size();
  // A message may follow a row on its line, but a further number would make it another table's.
  if (fields.size() < count ||
      (fields.size() > count && !shape_.may_have_more_columns && finite_number_in(fields[count])))
    return std::nullopt;
  for (std::size_t i = 0; i < count; ++i) {
    if (shape_.columns[i] == Column::whole_number && !whole_number_in(fields[i]))
      return std::nullopt;
    if (shape_.columns[i] == Column::figure && !finite_number_in(fields[i]) &&
        !is_non_finite(fields[i]))
      return std::nullopt;
  }
  const std::string_view time = fields[shape_.time_column];
  TableRow row{.line = line.number,
               .size = *whole_number_in(fields[shape_.size_column]),
               .fields = {fields.begin(), fields.begin() + static_cast<std::ptrdiff_t>(count)},
               .rounding = rounding_of(time) * microsecond};
  const double seconds = finite_number_in(time).value_or(-1) * microsecond;
  if (seconds <= 1e9 && seconds >= (row.size > 0 ? 1e-12 : 0)) row.seconds = seconds;
  return row.size <= max_row_size ? std::optional(row) : std::nullopt;
}

std::optional<TableRow> SizeTable::take(const LogLine& line) {
  const Fields words = without_prefix(line.text);
  std::optional<TableRow> row = read_row(words, line);
  const bool lacks_digits = line.unfinished && words.size() == shape_.columns.size() &&
                            shape_.columns.back() == TableShape::Column::figure &&
                            decimals_of(words.back()) < printed_decimals;
  if (!row || lacks_digits) return take_unreadable(line, words);
  const bool same_writer = is_from_writer(line);
  if (same_writer && !ended_ && !gap_.ends_table() && continues(*row)) {
    accept(*row);
    return row;
  }
  // Another table has begun. It might reach the size that is due here, so nothing more is taken.
  if (same_writer && (gap_.ends_table() || is_spaced_alike(look_of(*row)))) ended_ = true;
  leave_out(line.number, fmt::format("does not continue the table from line {}", last_line_));
  return std::nullopt;
}

std::optional<TableRow> SizeTable::take_unreadable(const LogLine& line, const Fields& words) {
  const std::size_t count = shape_.columns.size();
  constexpr std::string_view digits = "0123456789";
  const bool is_open = !ended_ && is_from_writer(line);
  const auto is_due = [&](std::uint64_t size) {
    const std::optional<int> doublings = doublings_to(size);
    return doublings && *doublings == 1 + lost_;
  };
  // Other text may break in right after the size.
  const std::string_view first = words.size() > shape_.size_column ? words[shape_.size_column] : "";
  const auto size = whole_number_in(first.substr(0, first.find_first_not_of(digits)));
  const bool is_next_row = size && is_due(*size) && (last_size_ || whole_number_in(first));
  const bool starts_like_a_row =
      is_open && (is_next_row || (whole_number_in(first) && line.number == last_line_ + 1));

  // Other text may come before a row, and be joined to its first field.
  std::optional<TableRow> at_end;
  if (Fields last = words_of(line.text); last.size() >= count) {
    last.erase(last.begin(), last.end() - static_cast<std::ptrdiff_t>(count));
    last[0].remove_prefix(last[0].find_last_not_of(digits) + 1);
    if (decimals_of(last[shape_.time_column]) == printed_decimals) at_end = read_row(last, line);
  }
  if (!starts_like_a_row && !at_end) {
    if (is_open && !words.empty()) take_text(line, words);
    return std::nullopt;
  }

  cut_off_ = cut_off_ || (is_open && line.unfinished);
  leave_out(line.number, line.unfinished ? "is cut off" : "cannot be read" + comma_note(words));
  if (!is_open || !(is_next_row || (at_end && is_due(at_end->size)))) return std::nullopt;
  ++lost_;
  if (at_end) at_end->seconds.reset();
  return at_end;
}

void SizeTable::take_text(const LogLine& line, const Fields& words) {
  const std::string_view text = text_of(words);
  // These are the figures of a row that a message has split.
  if (lost_ > 0 && finite_number_in(words[0])) return;
  const bool message = is_message(text);
  if (!std::exchange(gap_.has_text, true)) gap_.starts_with_message = message;
  const bool is_indented = prefix_.empty() && text.data() != line.text.data();
  gap_.ends_with_message = message || is_indented;
  // A rule of dashes may stand between a heading and its rows.
  if (std::ranges::any_of(text, [](unsigned char c) { return std::isalnum(c) != 0; }))
    gap_.ends_with_heading = could_be_heading(words, shape_.columns.size());
}

SizeTable::Look SizeTable::look_of(const TableRow& row) const {
  const std::string_view text = text_of(row.fields);
  return {text.size(), is_padded(text), decimals_of(row.fields[shape_.time_column])};
}

bool SizeTable::is_spaced_alike(const Look& look) const {
  // A table that was pasted from a web page has lost its padding, and so its rows differ in width.
  if (!look.padded && !look_.padded) return true;
  return std::max(look.width, look_.width) - std::min(look.width, look_.width) <=
         shape_.columns.size();
}

bool SizeTable::is_ascending(const TableRow& row) const {
  return std::ranges::is_sorted(shape_.ascending, {}, [&](std::size_t column) {
    return finite_number_in(row.fields[column]).value_or(0);
  });
}

std::optional<int> SizeTable::doublings_to(std::uint64_t size) const {
  if (last_size_ == size) return 0;
  // The first size with data may be any power of two.
  if (last_size_.value_or(0) == 0)
    return size == 0 || std::has_single_bit(size) ? std::optional(1 + lost_) : std::nullopt;
  const std::uint64_t ratio = size / *last_size_;
  if (size % *last_size_ != 0 || !std::has_single_bit(ratio)) return std::nullopt;
  return std::countr_zero(ratio);
}

bool SizeTable::continues(const TableRow& row) const {
  using Sizes = TableShape::Sizes;
  const bool follows_directly = row.line == last_line_ + 1;
  const Look look = look_of(row);
  const bool is_alike =
      is_spaced_alike(look) && look.decimals == look_.decimals && is_ascending(row);
  const std::optional<int> doublings = doublings_to(row.size);
  if (!last_size_) {
    return follows_directly ||
           (look.padded == look_.padded && is_ascending(row) && look.decimals == printed_decimals &&
            (doublings || (look.padded && is_spaced_alike(look))));
  }
  if (shape_.sizes == Sizes::chosen) return is_alike;
  if (doublings == 0) return shape_.repeats_sizes && is_alike;
  if (!doublings) {
    return shape_.sizes == Sizes::maybe_chosen && rows_with_data_ < 2 && follows_directly &&
           is_alike && row.size > *last_size_;
  }
  if (*doublings > 1 + lost_) return follows_directly && is_alike;
  if (follows_directly) {
    return (is_spaced_alike(look) || (look.padded && look_.padded)) &&
           look.decimals <= std::max(look_.decimals, printed_decimals);
  }
  // Times are noisy, and the first may include a start-up. But more data is not several times as
  // quick as every smaller size.
  return is_alike &&
         (!row.seconds || rows_with_data_ < 2 || 3 * *row.seconds >= fastest_.value_or(0));
}

void SizeTable::accept(const TableRow& row) {
  warn_of_left_out();
  const std::optional<int> doublings = doublings_to(row.size);
  if (!doublings && shape_.sizes == TableShape::Sizes::maybe_chosen)
    shape_.sizes = TableShape::Sizes::chosen;
  if (shape_.sizes != TableShape::Sizes::chosen && doublings > 1 + lost_) {
    log_.warn(row.line, fmt::format("there is no row between {} and {} bytes",
                                    last_size_.value_or(0), row.size));
  }
  if (row.size > 0 && ++rows_with_data_ > max_log_rows)
    log_.refuse(row.line, "has more than the limit of 1,000,000 rows");
  last_line_ = row.line;
  last_size_ = row.size;
  lost_ = 0;
  gap_ = {};
  if (!row.seconds) {
    return log_.warn(
        row.line, fmt::format("the row for {} bytes has the time '{}', and is left out", row.size,
                              row.fields[shape_.time_column]));
  }
  look_ = look_of(row);
  if (row.size > 0) fastest_ = std::min(*row.seconds, fastest_.value_or(*row.seconds));
}

void SizeTable::skip_row(const LogLine& line) {
  last_line_ = line.number;
  gap_ = {};
  ++lost_;
}

void SizeTable::leave_out(int line, const std::string& reason) {
  if (reason != left_out_.reason) {
    warn_of_left_out();
    left_out_ = {.reason = reason, .first = line};
  }
  left_out_.last = line;
  ++left_out_.lines;
}

void SizeTable::warn_of_left_out() {
  const LeftOut left = std::exchange(left_out_, {});
  if (left.lines == 0) return;
  log_.warn(left.first,
            fmt::format("looks like a row, but {}, and is left out{}", left.reason,
                        left.lines == 1
                            ? ""
                            : fmt::format(" with {}, up to line {}",
                                          counted(left.lines - 1, "more such line"), left.last)));
}

bool SizeTable::finish() {
  warn_of_left_out();
  return !cut_off_;
}

Measurement& add_row(Sweep& sweep, const TableRow& row, int chunks) {
  Measurement& measurement =
      sweep.add(row.size * static_cast<std::uint64_t>(chunks), false, row.seconds.value());
  measurement.rounding = row.rounding;
  measurement.line = row.line;
  return measurement;
}

std::optional<std::size_t> column_starting(const std::vector<std::string>& columns,
                                           std::string_view name) {
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].starts_with(name)) return i;
  }
  return std::nullopt;
}

}  // namespace lockstep
