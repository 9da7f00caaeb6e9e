#include "harness/import/nccl_log.hpp"

#include <array>
#include <cmath>
#include <span>
#include <utility>

#include <fmt/core.h>
#include <re2/re2.h>

namespace lockstep {
namespace {

constexpr std::size_t max_logged_devices = 1 << 20;

using LineWords = std::vector<std::string_view>;

bool line_has(const LogLine& line, std::string_view part) {
  return line.text.find(part) != std::string::npos;
}

/// Whether the word can stand in a column of figures.
bool is_figure(std::string_view word) {
  return word == "N/A" || is_non_finite(word) || finite_number_in(word);
}

bool is_identifier(std::string_view word) {
  return std::isalpha(static_cast<unsigned char>(word[0])) != 0 && !is_figure(word) &&
         std::all_of(word.begin(), word.end(),
                     [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

bool is_operator(std::string_view word) {
  return word == "none" || word == "mulsum" || contains(names_of(arithmetic_ops()), word);
}

/// Removes the date and time that the flag -S of nccl-tests adds to the end of a row.
void drop_timestamp(LineWords& words) {
  static const RE2 date(R"(\d{4}-\d\d-\d\d)");
  if (words.size() < 2) return;
  const std::string_view day = words[words.size() - 2];
  if (day.size() == 10 && RE2::FullMatch(std::string(day), date) && words.back().size() == 8)
    words.resize(words.size() - 2);
}

/// rccl-tests puts an asterisk after an error that is too large, however small the number is.
void read_asterisks(LineWords& words) {
  for (std::string_view& word : words) {
    if (word.ends_with('*') && word.find('e') != std::string_view::npos &&
        is_figure(word.substr(0, word.size() - 1)))
      word = "inf";
  }
}

/// Reads one placement's columns, which start with time, algbw, busbw and #wrong. `p99` and
/// `bitdiff` are the indices of those columns, if there are any. Returns nothing if a field is
/// damaged.
std::optional<NcclFigures> read_figures(std::span<const std::string> fields,
                                        std::optional<std::size_t> p99,
                                        std::optional<std::size_t> bitdiff) {
  NcclFigures figures;
  const std::array<PrintedNumber*, 3> columns{&figures.time, &figures.algbw, &figures.busbw};
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto number = finite_number_in(fields[i]);
    // At zero bytes and zero time, nccl-tests prints a bandwidth of nan or inf.
    if (number ? *number < 0 : i == 0 || !is_non_finite(fields[i])) return std::nullopt;
    if (number) *columns[i] = {*number, rounding_of(fields[i])};
  }
  if (!is_figure(fields[3])) return std::nullopt;
  if (fields[3] != "N/A") figures.wrong = finite_number_in(fields[3]).value_or(HUGE_VAL);
  if (p99) figures.p99 = finite_number_in(fields[*p99]);
  if (bitdiff && fields[*bitdiff] != "N/A") {
    const std::optional<double> bits = finite_number_in(fields[*bitdiff]);
    if (!bits || *bits != std::floor(*bits)) return std::nullopt;
    figures.differing_bits = std::abs(*bits);
  }
  return figures;
}

}  // namespace

void NcclLogReader::enter(Part part, const LogLine& line) {
  const bool repeats = part == Part::devices || part == Part::rows || part == Part::footer;
  if (part < part_ || (part == part_ && !repeats)) finish();
  if (part_ == Part::none) {
    began_with_row_ = part == Part::rows;
    const NcclCommand command = std::exchange(command_, {});
    run_ = {.line = line.number, .program = command.program(), .over_ranks = command.over_ranks()};
  }
  if (part != part_ && !run_.time) run_.time = time_in(line.text);
  part_ = part;
}

void NcclLogReader::finish() {
  flush_row(true);
  // Lines that only looked like rows, with nothing of nccl-tests around them, are not a run.
  if (part_ != Part::none && !(began_with_row_ && run_.rows.empty() && !run_.has_footer))
    import_nccl_run(run_, log_);
  part_ = Part::none;
  layout_.reset();
}

bool NcclLogReader::take(const LogLine& line) {
  if (line_has(line, "#") && (take_preamble(line) || take_footer(line))) return true;
  LineWords words = words_of(line.text);
  if (line_has(line, "algbw") && take_header(line, words)) return true;

  static const RE2 failure(R"((Test (?:NCCL|CUDA) failure.{0,200}))", RE2::Latin1);
  if (line_has(line, "Collective test concluded")) return true;
  command_.take(line);
  if (line_has(line, " failure") && run_.failure.empty())
    RE2::PartialMatch(line.text, failure, &run_.failure);
  // This follows the row, and so may be all that is left of one that is damaged.
  if (line_has(line, "# Bitwise mismatch (") && part_ != Part::none) run_.footer_failed = true;
  take_row(line, std::move(words));
  return false;
}

bool NcclLogReader::take_preamble(const LogLine& line) {
  static const RE2 name(R"(Collective test starting: *(?:\S*/)?([\w.-]+))", RE2::Latin1);
  static const RE2 settings(R"(nThread\s+(\d{1,4})\s+nGpus\s+(\d{1,4})\s)", RE2::Latin1);
  static const RE2 validation(R"(validation:\s+(\d))", RE2::Latin1);
  static const RE2 device(
      R"(#\s*(?:Rank\s+(\d{1,7})\s+(?:Group\s+(\d{1,7})\s+)?(?:Pid\s+\d+\s+)?(?:on\s+(\S+)\s+|uses\s+)device|Device\s+(\d{1,7})\s+->)\s+\d+\s+\[[^\]]*\]\s*([^#]*?)\s*(?:#.*)?$)",
      RE2::Latin1);
  std::string text;
  std::array<int, 2> numbers{};
  std::array<std::string, 5> found;
  if (line_has(line, "# nccl-tests version")) {
    enter(Part::version, line);
  } else if (RE2::PartialMatch(line.text, name, &text)) {
    enter(Part::name, line);
    // The command line that was seen may have been another test's.
    if (!text.starts_with(run_.program)) run_.over_ranks = OverRanks::mean;
    run_.program = text;
    run_.program_is_certain = true;
  } else if (RE2::PartialMatch(line.text, settings, &numbers[0], &numbers[1])) {
    enter(Part::settings, line);
    run_.ranks_per_process = std::max(1, numbers[0] * numbers[1]);
    if (RE2::PartialMatch(line.text, validation, &text)) run_.validated = text != "0";
  } else if (RE2::PartialMatch(line.text, device, &found[0], &found[1], &found[2], &found[3],
                               &found[4])) {
    const auto& [rank, group, host, index, model] = found;
    enter(Part::devices, line);
    if (run_.devices.size() == max_logged_devices)
      log_.refuse(line.number, "lists more than 2^20 ranks");
    run_.devices.push_back({std::stoi(rank + index), group.empty() ? 0 : std::stoi(group), host,
                            line.unfinished || line.interrupted ? "" : model});
    if (!host.empty()) lines_.learn_host(host);
  } else {
    return false;
  }
  return true;
}

bool NcclLogReader::take_header(const LogLine& line, const LineWords& words) {
  const auto is_time = [](std::string_view word) { return word == "time" || word == "cputime"; };
  const auto first = std::find(words.begin(), words.end(), "algbw");
  if (first == words.begin() || words.end() - first < 3 || !is_time(first[-1]) ||
      first[1] != "busbw" || !contains(words, "type")) {
    return false;
  }
  enter(Part::header, line);
  const auto second = std::find(first + 1, words.end(), "algbw");
  Layout& layout = layout_.emplace(Layout{.has_root = contains(words, "root")});
  if (second == words.end()) layout.placements = 1;
  if (second != words.end())
    layout.width = std::max<std::size_t>(4, static_cast<std::size_t>(second - first));
  const auto index_of = [&](std::string_view name) -> std::optional<std::size_t> {
    const auto found = std::find(first, second, name);
    const auto index = static_cast<std::size_t>(found - first + 1);
    return found != second && index < layout.width ? std::optional(index) : std::nullopt;
  };
  if (second == words.end() && first + 3 != words.end() && first[3] == "#bitdiff") layout.width = 5;
  layout.p99 = index_of("i_p99");
  layout.bitdiff = index_of("#bitdiff");
  after_other_output_ = false;
  run_.unit = contains(words, "N") ? 1e-3 : 1e-6;
  run_.has_op_column = contains(words, "redop") || contains(words, "op");
  run_.shows_deviation = first[2] != "#wrong";
  run_.shows_cpu_time = first[-1] == "cputime";
  return true;
}

bool NcclLogReader::take_footer(const LogLine& line) {
  static const RE2 verdict(R"((?:Out of bounds values|Bitwise mismatches)\s*:\s*(\d+))",
                           RE2::Latin1);
  static const RE2 average(R"(Avg bus bandwidth\s*:\s*(\S+))", RE2::Latin1);
  std::string figure;
  const bool is_verdict = RE2::PartialMatch(line.text, verdict, &figure);
  if (!is_verdict && !RE2::PartialMatch(line.text, average, &figure)) return false;
  flush_row(true);
  enter(Part::footer, line);
  run_.has_footer = true;
  if (is_verdict && figure != "0") run_.footer_failed = true;
  // This figure is never printed with a separator of thousands, so a comma must be decimal.
  std::replace(figure.begin(), figure.end(), ',', '.');
  if (!is_verdict && !line.unfinished) run_.average_busbw = finite_number_in(figure);
  return true;
}

void NcclLogReader::take_row(const LogLine& line, LineWords words) {
  // Before 2019, the footer's lines did not start with "#".
  if ((line_has(line, "Out of bounds") || line_has(line, "Avg bus")) && take_footer(line)) return;
  drop_timestamp(words);
  read_asterisks(words);
  const bool in_table = part_ == Part::header || part_ == Part::rows;
  const auto values = static_cast<std::size_t>(
      std::find_if_not(words.rbegin(), words.rend(), is_figure) - words.rbegin());
  // A row starts with a size, a count and a type. Outside a table, more evidence is required.
  for (std::size_t i = 0; i + 2 < words.size(); ++i) {
    if (!whole_number_in(words[i]) || !whole_number_in(words[i + 1]) ||
        !is_identifier(words[i + 2]))
      continue;
    const bool known_type = size_of_logged_type(words[i + 2]) > 0;
    if (in_table ? !known_type && values < 4 : !known_type || values < 8) continue;
    return start_row(line, std::span(words).subspan(i));
  }
  if (!words.empty() && !line.interrupted && !line_has(line, "#")) after_other_output_ = true;
  if (!in_table || values == 0) return;

  if (pending_ && pending_->start.writer == line.writer) {
    // This may be the rest of an interrupted row. nccl-tests prints figures four at a time, and
    // older versions print the operator and root as a piece of their own.
    const std::size_t piece =
        values + (values < words.size() && is_operator(words[words.size() - values - 1]) ? 1 : 0);
    if (values >= 4 || piece == words.size()) {
      pending_->fields.insert(pending_->fields.end(),
                              words.end() - static_cast<std::ptrdiff_t>(piece), words.end());
      pending_->doubtful = true;
      pending_->start.unfinished = line.unfinished;
      pending_->start.interrupted = line.interrupted;
      return flush_row(false);
    }
  }
  if (values >= 4 || (line.unfinished && values == words.size()))
    log_.warn(line.number,
              fmt::format("looks like part of a row, but cannot be read{}, and is left out",
                          comma_note(words)));
}

void NcclLogReader::start_row(const LogLine& line, std::span<const std::string_view> words) {
  if (part_ == Part::footer)
    return log_.warn(line.number, "looks like a row, but comes after the footer, and is left out");
  flush_row(true);
  enter(Part::rows, line);
  const std::uint64_t chunk = whole_number_in(words[1]).value_or(0) * size_of_logged_type(words[2]);
  const bool has_whole_chunks = chunk > 0 && whole_number_in(words[0]).value_or(0) % chunk == 0;
  pending_ = {line,
              {words.begin(), words.end()},
              after_other_output_ || !has_whole_chunks || (!layout_ && run_.rows.empty())};
  flush_row(false);
}

void NcclLogReader::flush_row(bool last) {
  if (!pending_) return;
  const std::vector<std::string>& fields = pending_->fields;
  NcclRow row{pending_->start.number, *whole_number_in(fields[0]), *whole_number_in(fields[1]),
              fields[2]};
  std::span<const std::string> rest = std::span(fields).subspan(3);
  if (!rest.empty() && is_identifier(rest[0])) {
    row.op = rest[0];
    rest = rest.subspan(1);
  }
  // With no header, the layout is inferred from the number of figures, so the row must be whole.
  if (!layout_ && pending_->start.interrupted && !last) return;
  Layout layout = layout_.value_or(Layout{rest.size() % 4 == 1, 2, rest.size() >= 16 ? 8U : 4U});
  if (!layout_ && (rest.size() == 11 || rest.size() == 19) && is_figure(rest.back()))
    layout = {.has_root = true, .width = rest.size() / 2, .bitdiff = 4};
  bool credible = true;
  bool intact = true;
  if (layout.has_root && !rest.empty()) {
    intact = rest[0] == "-1" || whole_number_in(rest[0]).value_or(UINT64_MAX) < INT32_MAX;
    if (intact) row.root = std::stoi(rest[0]);
    rest = rest.subspan(1);
  }
  const std::size_t needed = layout.placements * layout.width;
  if (rest.size() < needed && !last) return;
  // An extra or missing field in the middle would shift every figure after it, so such a row is not
  // trusted.
  if (rest.size() > needed) intact = intact && !is_figure(rest[needed]);
  if (rest.size() < needed && !pending_->start.unfinished) {
    const auto numbers = std::find_if_not(rest.begin(), rest.end(), is_figure) - rest.begin();
    intact = intact && static_cast<std::size_t>(numbers) % layout.width == 0;
  }
  for (std::size_t i = 0; intact && i < layout.placements && rest.size() >= (i + 1) * layout.width;
       ++i) {
    const auto figures =
        read_figures(rest.subspan(i * layout.width, layout.width), layout.p99, layout.bitdiff);
    if (!figures) break;
    credible = !pending_->doubtful || figures_fit(run_, row, *figures);
    if (!credible) break;
    row.figures.push_back(*figures);
    row.figures.back().in_place = i == 1;
    if (!layout_ && rest[i * layout.width + 3].find("e-") != std::string::npos)
      run_.shows_deviation = true;
  }
  if (!credible && row.figures.empty()) {
    log_.warn(row.line,
              "looks like a row, but its size, time and bandwidth do not fit together, and is "
              "left out");
  } else if (row.figures.size() < layout.placements) {
    log_.warn(row.line, fmt::format("the row for {} bytes is cut off or damaged{}, and {} left out",
                                    row.bytes, comma_note({fields.begin(), fields.end()}),
                                    row.figures.empty() ? "is" : "its in-place half is"));
  }
  if (!row.figures.empty()) after_other_output_ = false;
  if (!layout_) run_.has_op_column = run_.has_op_column || !row.op.empty();
  if (++rows_ > max_log_rows) log_.refuse(row.line, "has more than the limit of 1,000,000 rows");
  if (!row.figures.empty()) run_.rows.push_back(std::move(row));
  pending_.reset();
}

}  // namespace lockstep
