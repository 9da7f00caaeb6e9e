#include "harness/runs/target_loading.hpp"

#include <fmt/core.h>

#include "harness/output/text/check_text.hpp"
#include "harness/supervisor/interrupt.hpp"
#include "harness/supervisor/outer_launcher.hpp"

namespace lockstep {

std::list<ProcessRunner> load_targets(const std::vector<std::string>& spellings,
                                      const LaunchOptions& launch,
                                      std::vector<TargetResult>* left_out) {
  const auto unless_missing = [&](const std::string& spelling, const std::function<void()>& load) {
    try {
      load();
    } catch (const EnvironmentError& error) {
      if (left_out == nullptr) throw;
      left_out->push_back({.target = spelling,
                           .unjudged = {"this target (" + split(error.what(), '\n')[0] + ")"},
                           .skips_allowed = true});
    }
  };
  std::vector<Target> targets;
  std::set<std::string> seen;
  for (const std::string& spelling : spellings) {
    if (seen.insert(spelling).second)
      unless_missing(spelling, [&] { targets.push_back(parse_target(spelling, launch.mpi)); });
  }
  const bool any_mpi =
      std::any_of(targets.begin(), targets.end(), [](const Target& t) { return t.uses_mpi(); });
  if (!any_mpi && !launch.mca.empty())
    throw UsageError("--mca applies to targets that run on MPI, and none is named");
  if (!launch.launcher.empty() && !launch.hostfile.empty())
    throw UsageError("give --launcher or --hostfile, not both");
  if (!launch.hostfile.empty() && launch.control_address.empty())
    throw UsageError("--hostfile needs --control-address, by which those machines reach this one");
  if (!launch.control_address.empty() && !launch.has_launcher())
    throw UsageError("--control-address needs --hostfile or --launcher");
  std::list<ProcessRunner> runners;
  for (const Target& target : targets) {
    unless_missing(target.spelling, [&] {
      if (runners.emplace_back(target, launch).is_launched() || !launch.has_launcher()) return;
      throw UsageError(fmt::format(
          "'{}' keeps to one machine; --launcher and --hostfile are for MPI, NCCL and black boxes",
          target.spelling));
    });
  }
  return runners;
}

void prepare_to_launch(const LaunchOptions& launch) {
  leave_ranks_to_first_copy();
  if (launch.control_address.empty()) return;
  try {
    listen_at(launch.control_address);
  } catch (const UsageError& error) {
    throw UsageError(std::string("--control-address: ") + error.what());
  }
}

void share_judging(std::vector<TargetResult>& results) {
  TargetResult& last = results.back();
  const auto judged_elsewhere = [&](const std::string& named) {
    return std::any_of(results.begin(), results.end(), [&](const TargetResult& other) {
      return other.report.nontrivial_cases > 0 && !contains(other.unjudged, named);
    });
  };
  if (std::all_of(last.unjudged.begin(), last.unjudged.end(), judged_elsewhere))
    last.skips_allowed = true;
}

void require_schedule(const ProcessRunner& runner) {
  if (runner.schedule()) return;
  throw UsageError(
      fmt::format("'{0}' is a black box, with no schedule; `lockstep check {1}` tests it",
                  runner.target().spelling, shell_word(runner.target().spelling)));
}

std::optional<int> own_world(const ProcessRunner& runner) {
  const auto& schedule = runner.schedule();
  if (!schedule || !schedule->own_shapes || schedule->own_shapes->empty()) return std::nullopt;
  return schedule->own_shapes->front().world;
}

void prove_target(ProcessRunner& runner, const ProofScope& scope, TargetResult& result,
                  Console& console) {
  ProofReport& proof = result.proof.emplace();
  const auto publish = [&] {
    result.report = {.cases = proof.cases,
                     .nontrivial_cases = proof.cases,
                     .skips = proof.skips,
                     .properties = proof.properties,
                     .findings = proof.findings,
                     .seconds = proof.seconds};
    result.incomplete_reason = proof.incomplete_reason;
    if (!proof.refusal.empty()) result.unjudged = {"this file (" + proof.refusal + ")"};
  };
  try {
    prove_all(
        *runner.schedule(), [&](const ProofOrder& order) { return runner.prove(order); }, scope,
        proof,
        [&](int world) {
          if (!console.wants_progress()) return;
          console.progress(fmt::format("proving at {}: {}",
                                       counted(static_cast<std::size_t>(world), "rank"),
                                       result.target));
        });
  } catch (const std::exception&) {
    publish();
    throw;
  }
  publish();
}

void attempt(std::string& incomplete_reason, std::optional<int>& signal,
             const std::function<void()>& work) {
  try {
    throw_if_interrupted();
    work();
  } catch (const Interrupted& interrupted) {
    signal = interrupted.signal;
    incomplete_reason = "interrupted";
  } catch (const EnvironmentError& error) {
    incomplete_reason = std::string("could not run: ") + error.what();
  }
}

void print_result(Console& console, const TargetResult& result, bool strict) {
  for (const Finding& finding : result.report.findings)
    console.print(format_finding(result, finding, true) + "\n");
  console.print(format_summary(result, strict) + "\n");
}

std::string format_total(const std::vector<TargetResult>& results, bool strict, double seconds) {
  std::map<Status, std::size_t> statuses;
  std::size_t cases = 0;
  for (const TargetResult& result : results) {
    ++statuses[result.status(strict)];
    cases += result.report.cases;
  }
  return fmt::format("{}: {} passed, {} failed, {} could not run; {} in {:.1f} s",
                     counted(results.size(), "target"), statuses[Status::pass],
                     statuses[Status::fail], statuses[Status::skipped], counted(cases, "case"),
                     seconds);
}

}  // namespace lockstep
