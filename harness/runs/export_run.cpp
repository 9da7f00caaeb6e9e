#include "harness/runs/export_run.hpp"

#include <fmt/core.h>

#include "harness/metrics/exposition.hpp"
#include "harness/output/text/console.hpp"

namespace lockstep {
namespace {

std::vector<MetricGroup> read_groups(const ExportOptions& options) {
  std::vector<MetricGroup> groups;
  for (const std::string& path : options.files) {
    const JsonField document = JsonField::read(path == "-" ? "/dev/stdin" : path);
    for (MetricGroup& group :
         metrics_of(document, options.outputs.labels, options.outputs.revision))
      groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace

int run_export(const ExportOptions& options) {
  const Outputs& outputs = options.outputs;
  if (options.files.empty())
    throw UsageError("export needs results: lockstep export RESULTS.json --push URL");
  refuse_to_overwrite(options.files, {outputs.textfile, options.openmetrics});
  require_outputs({{"--textfile", outputs.textfile}, {"--openmetrics", options.openmetrics}});
  const std::vector<MetricGroup> all = read_groups(options);
  std::vector<MetricGroup> newest = newest_groups(all);

  const bool anywhere = outputs.gateway || !options.openmetrics.empty() || !options.serve.empty();
  int code = exit_ok;
  if (!outputs.textfile.empty() || !anywhere)
    try_output(code, [&] {
      write_output(outputs.textfile.empty() ? "-" : outputs.textfile, format_text(newest));
    });
  if (!options.openmetrics.empty())
    try_output(code, [&] { write_output(options.openmetrics, format_openmetrics(all)); });
  Console console(true);
  if (outputs.gateway) {
    outputs.gateway->push(newest, outputs.push_timeout);
    console.print(
        fmt::format("pushed {} to {}", counted(newest.size(), "group"), outputs.gateway->name()));
  }
  if (options.serve.empty()) return code;
  serve_metrics(
      options.serve,
      [&] {
        try {
          newest = newest_groups(read_groups(options));
        } catch (const UsageError& error) {
          console.print(fmt::format("serving the last good results: {}", error.what()));
        }
        return newest;
      },
      [&](const std::string& url) { console.print("serving " + url); });
}

}  // namespace lockstep
