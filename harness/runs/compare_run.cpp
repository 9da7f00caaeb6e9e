#include "harness/runs/compare_run.hpp"

#include <filesystem>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/compare/baselines.hpp"
#include "harness/compare/comparison_text.hpp"
#include "harness/output/text/console.hpp"
#include "harness/runs/outputs.hpp"

namespace lockstep {
namespace {

/// Drops baselines that are named twice or are the new run. A glob often includes those, and either
/// would make the noise look smaller than it is.
std::vector<std::string> distinct_baselines(const CompareOptions& options,
                                            std::vector<std::string>& warnings) {
  const auto identity = [](const std::string& path) {
    std::error_code error;
    const std::string real = std::filesystem::canonical(path, error);
    return error ? path : real;
  };
  std::set<std::string> seen{identity(options.candidate)};
  std::vector<std::string> paths;
  for (const std::string& path : options.baselines) {
    if (seen.insert(identity(path)).second) {
      paths.push_back(path);
    } else {
      warnings.push_back(printable(path) + " is named twice, and counts once");
    }
  }
  if (paths.empty() && options.candidate == "-")
    throw UsageError("standard input cannot be both the baseline and the new run");
  return paths;
}

}  // namespace

int run_compare(const CompareOptions& options) {
  if (options.baselines.empty() || options.candidate.empty())
    throw UsageError("compare needs both sides: lockstep compare BASELINE... --to NEW");
  std::vector<std::string> inputs = options.baselines;
  inputs.push_back(options.candidate);
  refuse_to_overwrite(inputs, {options.json, options.markdown});
  require_outputs({{"--json", options.json}, {"--markdown", options.markdown}});

  std::vector<std::string> warnings;
  std::vector<NamedResults> baselines;
  const std::vector<std::string> paths = distinct_baselines(options, warnings);
  for (const std::string& path : paths.empty() ? std::vector{options.candidate} : paths)
    baselines.push_back({printable(path), read_speeds(path, options.hints)});
  const SpeedResults candidate = read_speeds(options.candidate, options.hints);
  Comparison comparison = compare(baselines, candidate, options.rules);
  comparison.compared_with_itself = paths.empty();
  const auto pass_on = [&](const std::vector<std::string>& more) {
    comparison.warnings.insert(comparison.warnings.end(), more.begin(), more.end());
  };
  pass_on(warnings);
  for (const NamedResults& baseline : baselines) pass_on(baseline.results.warnings);
  pass_on(candidate.warnings);

  Console console(options.json == "-" || options.markdown == "-");
  for (const std::string& part : format_comparison(comparison, options.strict, options.all))
    console.print(part);
  int code = comparison.exit_code(options.strict);
  if (!options.markdown.empty())
    try_output(
        code, [&] { write_output(options.markdown, format_markdown(comparison, options.strict)); });
  if (!options.json.empty()) {
    Json document = new_document("compare");
    document.update({{"baselines", options.baselines}, {"new", options.candidate}});
    options.revision.or_else(Revision::of_ci()).add_to(document);
    add_to(document, comparison, options.strict);
    try_output(code, [&] { write_json(options.json, document); });
  }
  return code;
}

}  // namespace lockstep
