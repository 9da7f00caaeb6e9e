#include "harness/runs/import_run.hpp"

#include <unistd.h>

#include <map>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "collectives/support/json_limit.hpp"
#include "harness/output/text/console.hpp"
#include "harness/output/text/speed_text.hpp"
#include "harness/results/speed_file.hpp"

namespace lockstep {
namespace {

void print_wrong_rows(Console& console, const Sweep& sweep) {
  std::map<std::uint64_t, int> lines;
  for (const Measurement& measurement : sweep.measurements) {
    if (measurement.wrong.value_or(0) > 0) lines.emplace(measurement.bytes, measurement.line);
  }
  std::string where;
  if (!lines.empty()) {
    const auto [bytes, line] = *lines.begin();
    where = fmt::format(" at {}, from {}", counted(lines.size(), "size"), byte_size(bytes));
    if (line > 0) where += fmt::format(" (line {})", line);
  }
  console.print(fmt::format("FAIL  {}   {}: the log shows wrong results{}", sweep.source,
                            sweep.describe(), where));
}

}  // namespace

int run_import(ImportOptions options) {
  const Outputs& outputs = options.outputs;
  if (options.logs.empty()) {
    if (::isatty(STDIN_FILENO) != 0)
      throw UsageError("import needs a log, or one on standard input");
    options.logs = {"-"};
  }
  refuse_to_overwrite(options.logs, {outputs.json, outputs.textfile});
  outputs.require_writable();
  SpeedResults results;
  for (const std::string& path : options.logs) {
    const std::string text = read_log(path);
    if (is_results_file(text))
      throw UsageError(
          fmt::format("'{}' holds Lockstep's results already; compare and export read it", path));
    import_log(text, path, options.hints, results);
  }

  Console console(outputs.takes_stdout());
  Table table{{"from", "target", "run", "sizes", "each time is", "mean busbw GB/s", "results"}};
  std::size_t measurements = 0;
  for (Sweep& sweep : results.sweeps) {
    sweep.link_bandwidth = options.link_bandwidth;
    sweep.link_source = "given";
    table.push_back(import_summary_row(sweep));
    measurements += sweep.measurements.size();
  }
  console.print(format_table(table) + "\n");
  for (const std::string& warning : results.warnings) console.print("WARN  " + warning);
  for (const Sweep& sweep : results.sweeps) {
    if (sweep.verdict == Status::fail) print_wrong_rows(console, sweep);
  }
  console.print(fmt::format("imported {} from {} in {}", counted(measurements, "measurement"),
                            counted(results.sweeps.size(), "run"),
                            counted(options.logs.size(), "log")));

  Json document = new_results("import", 0);
  // The logs were not measured on this machine, so its description is left out.
  document["environment"] = {
      {"versions", {{"lockstep", document["environment"]["versions"]["lockstep"]}}}};
  add_to(document, results);
  if (!outputs.json.empty() &&
      document.dump(2, ' ', false, Json::error_handler_t::replace).size() >= max_json_bytes) {
    throw UsageError(fmt::format(
        "these results are above the {} that a results file may hold; import the logs in parts",
        byte_size(max_json_bytes)));
  }
  const bool fails = results.is_wrong() || (outputs.strict && !results.warnings.empty());
  return outputs.publish(document, fails ? exit_violation : exit_ok);
}

}  // namespace lockstep
