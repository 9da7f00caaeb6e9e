#include <filesystem>

#include <fmt/core.h>

#include "harness/cli/commands.hpp"
#include "harness/process/process_runner.hpp"
#include "harness/report/check_text.hpp"
#include "harness/report/console.hpp"
#include "harness/report/saved_case.hpp"
#include "properties/lab.hpp"

namespace lockstep {
namespace {

Target target_of(const SavedCase& saved, const ReplayOptions& options, const std::string& mpi) {
  namespace fs = std::filesystem;
  Target target = parse_target(options.target.empty() ? saved.target : options.target, mpi);
  std::error_code ignored;
  const fs::path from_there = fs::path(saved.directory) / target.library;
  if (options.target.empty() && !target.library.empty() && !fs::exists(target.library, ignored) &&
      fs::exists(from_there, ignored)) {
    target.library = from_there;
  }
  return target;
}

/// Leaves out the conditions that this target has no use for. False if it cannot run the case.
bool fit(Case& tried, const Runner& runner) {
  const Capabilities& capabilities = runner.capabilities();
  if (!capabilities.strict_mode) tried.strict = tried.delays = false;
  if (!runner.monitors()) tried.monitored = false;
  const bool named_types = std::any_of(capabilities.types.begin(), capabilities.types.end(),
                                       [](const NamedType& type) { return !type.name.empty(); });
  return std::all_of(tried.calls.begin(), tried.calls.end(), [&](Call& call) {
    if (!named_types) call.type.name.clear();
    return call.group == Group::world || capabilities.splits;
  });
}

}  // namespace

int run_replay(const ReplayOptions& options) {
  options.outputs.require_writable();
  SavedCase saved = SavedCase::read(options.path);
  LaunchOptions launch = options.launch;
  if (launch.mpi.empty()) launch.mpi = saved.mpi;
  launch.mca.insert(launch.mca.begin(), saved.mca.begin(), saved.mca.end());
  launch.wide_count = launch.wide_count || saved.wide_count;
  ProcessRunner runner(target_of(saved, options, launch.mpi), launch);
  Lab lab(runner, saved.traffic_limit, runner.target().mistake);

  // A race may need several tries. A pass must hold for all of them.
  const std::size_t most_tries = saved.intermittent ? 500 : 5;
  const double most_seconds = saved.intermittent ? 10 : 1;
  const Stopwatch watch;
  TargetResult result{.target = runner.target().spelling, .library = runner.library()};
  CheckReport& report = result.report;
  Verdict verdict{.unsupported = !fit(saved.tried, runner)};
  while (!verdict.unsupported && verdict.symptoms.empty() && report.cases < most_tries &&
         watch.seconds() < most_seconds) {
    verdict = lab.run(saved.tried, {.explain = true});
    if (!verdict.unsupported) report.count(verdict);
  }
  report.seconds = watch.seconds();
  if (verdict.unsupported) result.shortfall = "the target does not support this case";
  for (const Symptom& symptom : verdict.symptoms) {
    report.findings.push_back({.symptom = symptom,
                               .tried = saved.tried,
                               .failed_reruns = 1,
                               .reruns = report.cases,
                               .replay = options.path});
  }

  Console console(options.outputs.takes_stdout());
  for (const Finding& finding : report.findings) console.print(format_finding(result, finding));
  if (report.findings.empty()) {
    console.print(format_summary(result, options.outputs.strict));
    for (const std::string& line : describe(saved.tried)) console.print("  " + line);
  }
  options.outputs.write(
      {result}, saved.tried.training ? saved.tried.training->job.seed : saved.tried.calls[0].seed,
      launch);
  return exit_code({result}, options.outputs.strict);
}

}  // namespace lockstep
