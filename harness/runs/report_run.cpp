#include "harness/runs/report_run.hpp"

#include <nlohmann/json.hpp>

#include "harness/compare/baselines.hpp"
#include "harness/compare/comparison_text.hpp"
#include "harness/output/html/sections.hpp"
#include "harness/results/speed_file.hpp"
#include "harness/runs/outputs.hpp"

namespace lockstep {
namespace {

html::Source source_of(const std::string& name, const Json& document) {
  return {name,
          JsonField::parse(document.dump(-1, ' ', false, Json::error_handler_t::replace), name)};
}

html::Source read_source(const std::string& path, const LogHints& hints) {
  const std::string text = read_log(path);
  if (is_results_file(text)) {
    const JsonField document = JsonField::parse(text, path);
    require_kind(document,
                 {"check", "prove", "train", "bench", "import", "compare", "plan", "selftest"});
    return {path, document};
  }
  SpeedResults results;
  import_log(text, path, hints, results);
  Json document = new_document("import");
  add_to(document, results);
  return source_of(path, document);
}

void add_comparisons(const ReportOptions& options, html::Sources& sources) {
  std::vector<NamedResults> baselines;
  baselines.reserve(options.baselines.size());
  for (const std::string& path : options.baselines)
    baselines.push_back({path, read_speeds(path, options.hints)});
  html::Sources comparisons;
  for (const html::Source& source : sources) {
    if (source.kind != "bench" && source.kind != "import") continue;
    const SpeedResults results = read_speed(source.document);
    Json document = new_document("compare");
    add_to(document, compare(baselines, results, options.rules), false);
    comparisons.push_back(source_of(source.name, document));
  }
  if (comparisons.empty())
    throw UsageError("--baseline needs results of bench or import to compare with it");
  sources.insert(sources.end(), comparisons.begin(), comparisons.end());
}

}  // namespace

int run_report(const ReportOptions& options) {
  if (options.files.empty() || options.html.empty())
    throw UsageError("report needs results and a page: lockstep report RESULTS.json... --html F");
  refuse_to_overwrite(options.files, {options.html});
  refuse_to_overwrite(options.baselines, {options.html});
  require_outputs({{"--html", options.html}});
  html::Sources sources;
  for (const std::string& path : options.files) sources.push_back(read_source(path, options.hints));
  if (!options.baselines.empty()) add_comparisons(options, sources);

  write_output(options.html, html::report_of(sources, options.title, options.rules));
  return exit_ok;
}

}  // namespace lockstep
