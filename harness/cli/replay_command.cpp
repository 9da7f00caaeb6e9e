#include <filesystem>

#include <fmt/core.h>

#include "harness/cli/commands.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/process/process_runner.hpp"
#include "harness/report/check_text.hpp"
#include "harness/report/console.hpp"
#include "harness/report/saved_case.hpp"
#include "properties/case_file.hpp"
#include "properties/lab.hpp"

namespace lockstep {
namespace {

struct ReplayOptions {
  std::string path{};
  std::string target{};  ///< In place of the saved one.
  LaunchOptions launch{};
  Outputs outputs{};
};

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

Verdict prove_again(ProcessRunner& runner, const Case& tried) {
  const ProofAnswer answer = runner.prove({{shape_of(tried)}});
  Verdict verdict{symptoms_of(answer)};
  if (answer.stop) return verdict;
  verdict.unsupported = answer.proofs[0].status != Proof::Status::done;
  for (const Obligation obligation : answer.proofs[0].examined)
    verdict.checked.insert(property_of(obligation));
  return verdict;
}

int run_replay(const ReplayOptions& options) {
  options.outputs.require_writable();
  SavedCase saved = SavedCase::read(options.path);
  LaunchOptions launch = options.launch;
  if (launch.mpi.empty()) launch.mpi = saved.mpi;
  launch.mca.insert(launch.mca.begin(), saved.mca.begin(), saved.mca.end());
  launch.environment.insert(launch.environment.begin(), saved.environment.begin(),
                            saved.environment.end());
  launch.wide_count = launch.wide_count || saved.wide_count;
  ProcessRunner runner(target_of(saved, options, launch.mpi), launch);
  Lab lab(runner, saved.traffic_limit, runner.target().mistake);

  const bool proves = saved.from_proof && runner.schedule();
  if (!proves) require_runnable(saved.tried);
  // A race may need several tries. A pass must hold for all of them.
  const std::size_t most_tries = proves ? 1 : saved.intermittent ? 500 : 5;
  const double most_seconds = saved.intermittent ? 10 : 1;
  const Stopwatch watch;
  TargetResult result = runner.new_result();
  if (proves) result.proof = {.in_chunks = runner.schedule()->own_shapes.has_value()};
  CheckReport& report = result.report;
  Verdict verdict{.unsupported = !fit(saved.tried, runner)};
  while (!verdict.unsupported && verdict.symptoms.empty() && report.cases < most_tries &&
         watch.seconds() < most_seconds) {
    verdict = proves ? prove_again(runner, saved.tried) : lab.run(saved.tried, {.explain = true});
    if (!verdict.unsupported) report.count(verdict);
  }
  report.seconds = watch.seconds();
  if (verdict.unsupported) result.shortfall = "the target does not support this case";
  for (const Symptom& symptom : verdict.symptoms) {
    report.findings.push_back({.symptom = symptom,
                               .tried = saved.tried,
                               .failed_reruns = 1,
                               .reruns = report.cases,
                               .from_proof = proves,
                               .replay = options.path});
  }

  Console console(options.outputs.takes_stdout());
  for (const Finding& finding : report.findings) console.print(format_finding(result, finding));
  if (report.findings.empty()) {
    console.print(format_summary(result, options.outputs.strict));
    for (const std::string& line : describe(saved.tried)) console.print("  " + line);
  }
  return options.outputs.publish(
      "check", {result},
      saved.tried.training ? saved.tried.training->job.seed : saved.tried.calls[0].seed, launch);
}

}  // namespace

Command replay_command() {
  const auto o = std::make_shared<ReplayOptions>();
  const Flags flags{word("CASE", "A case that check saved", o->path),
                    text("--target", "TARGET", "Run the case on another target", o->target)};
  return {"replay", "Run a saved case again",
          flags + launch_flags(o->launch) + output_flags(o->outputs),
          "  lockstep replay lockstep-out/mpi-result.json\n"
          "  lockstep replay lockstep-out/my_allreduce-result.json --target "
          "mpi:./libfixed.so:my_allreduce",
          [o] {
            if (o->path.empty())
              throw UsageError("replay needs a case file: lockstep replay CASE.json");
            return run_replay(*o);
          }};
}

}  // namespace lockstep
