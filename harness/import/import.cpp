#include "harness/import/import.hpp"

#include <sys/stat.h>

#include <utility>

#include <fmt/core.h>

#include "collectives/support/files.hpp"
#include "collectives/support/time_text.hpp"
#include "collectives/types/collective.hpp"
#include "harness/import/imb_log.hpp"
#include "harness/import/nccl_json.hpp"
#include "harness/import/nccl_log.hpp"
#include "harness/import/osu_log.hpp"
#include "harness/results/speed_file.hpp"

namespace lockstep {
namespace {

constexpr std::uint64_t max_log_bytes = 512 << 20;
constexpr std::size_t max_log_warnings = 100;

std::time_t time_of_file(const std::string& path) {
  struct stat status {};
  const bool known = path != "-" && ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
  return known ? status.st_mtime : std::time(nullptr);
}

/// Reduces spellings such as "all-reduce" and "all_reduce_perf" to one form.
std::string bare_collective_name(std::string name) {
  if (name.ends_with("_perf")) name.resize(name.size() - 5);
  std::erase_if(name, [](char letter) { return letter == '_' || letter == '-'; });
  return name;
}

/// Lists the collectives that Lockstep runs, and the one further test of nccl-tests.
std::vector<std::string> logged_collective_names() {
  std::vector<std::string> names;
  names.reserve(collective_table.size() + 1);
  for (const CollectiveInfo& row : collective_table) names.emplace_back(row.name);
  names.emplace_back("hypercube");
  return names;
}

/// Shows each line to every reader. Where one benchmark's output begins, that of the others ends.
void read_text_log(std::string_view text, LogContext& log) {
  LogLineReader lines;
  NcclLogReader nccl(log, lines);
  OsuLogReader osu(log);
  ImbLogReader imb(log);
  const auto finish_all_but = [&](const void* reader) {
    if (reader != &nccl) nccl.finish();
    if (reader != &osu) osu.finish();
    if (reader != &imb) imb.finish();
  };
  lines.read(text, [&](const LogLine& line) {
    if (nccl.take(line)) return finish_all_but(&nccl);
    if (osu.take(line)) return finish_all_but(&osu);
    if (imb.take(line)) finish_all_but(&imb);
  });
  finish_all_but(nullptr);
}

}  // namespace

std::string parse_logged_collective(const std::string& word) {
  static const std::vector<std::string> names = logged_collective_names();
  for (const std::string& name : names) {
    if (bare_collective_name(name) == bare_collective_name(word)) return name;
  }
  throw UsageError(unknown_word("collective", word, names));
}

std::string LogContext::place(int line) const {
  return line > 0 ? fmt::format("{}:{}", name, line) : name;
}

void LogContext::warn(int line, const std::string& message) {
  if (++warnings <= max_log_warnings)
    results.warnings.push_back(printable(place(line) + ": " + message));
}

void LogContext::refuse(int line, const std::string& message) const {
  throw UsageError(place(line) + ": " + message);
}

Sweep LogContext::new_sweep(int line, const std::string& target,
                            std::optional<std::time_t> own_time) const {
  return {.target = hints.target.empty() ? target : hints.target,
          .source = place(line),
          .time = format_time(own_time.value_or(time))};
}

void LogContext::add_table(int line, Sweep sweep) {
  if (!sweep.complete && sweep.verdict == Status::pass) sweep.verdict = Status::skipped;
  if (!sweep.measurements.empty()) return results.sweeps.push_back(std::move(sweep));
  warn(line, "this table has no rows");
  results.lost_runs = true;
  if (sweep.verdict == Status::fail) report_wrong_results(line);
}

void LogContext::report_wrong_results(int line) {
  results.shows_wrong_results = true;
  if (std::exchange(has_reported_wrong_results, true)) return;
  // This is the only word of why the import fails, so the limit on warnings does not apply.
  results.warnings.push_back(printable(place(line) + ": the log shows wrong results here"));
}

std::string read_log(const std::string& path) {
  std::string text = read_text_file(path == "-" ? "/dev/stdin" : path, max_log_bytes);
  if (text.starts_with("\x1f\x8b"))
    throw UsageError(
        fmt::format("'{}' is compressed; pipe it through zcat, and name - as the log", path));
  return text;
}

void import_log(std::string_view text, const std::string& path, const LogHints& hints,
                SpeedResults& results) {
  LogContext log{path == "-" ? "standard input" : path, hints, results, time_of_file(path)};
  results.imported = true;
  const std::size_t sweeps_before = results.sweeps.size();
  const std::size_t warnings_before = results.warnings.size();
  if (is_nccl_json(text)) {
    read_nccl_json(text, log);
  } else {
    read_text_log(text, log);
  }
  if (log.warnings > max_log_warnings)
    results.warnings.push_back(fmt::format(
        "{}: and {}", log.name, counted(log.warnings - max_log_warnings, "more warning")));
  if (results.sweeps.size() > sweeps_before) return;
  log.refuse(0, text.empty() ? "is empty"
                : results.warnings.size() > warnings_before
                    ? "has no row to import: " + results.warnings[warnings_before]
                    : "has no table of nccl-tests or of an OSU or IMB collective benchmark");
}

SpeedResults read_speeds(const std::string& path, const LogHints& hints) {
  const std::string text = read_log(path);
  SpeedResults results;
  if (!is_results_file(text)) {
    import_log(text, path, hints, results);
    return results;
  }
  const JsonField document = JsonField::parse(text, path);
  require_kind(document, {"bench", "import"});
  return read_speed(document);
}

}  // namespace lockstep
