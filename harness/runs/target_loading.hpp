#pragma once

#include <list>

#include "harness/output/text/console.hpp"
#include "harness/results/results.hpp"
#include "harness/supervisor/process_runner.hpp"

// What the commands that go through several targets have in common.
namespace lockstep {

/// Loads each spelling once, so that all that can be wrong with one shows before any long work.
/// With `left_out`, a target that this machine cannot run gets a result there, and is no error.
std::list<ProcessRunner> load_targets(const std::vector<std::string>& spellings,
                                      const LaunchOptions& launch,
                                      std::vector<TargetResult>* left_out = nullptr);

/// The last step before a command launches ranks. Under a launcher, only one copy gets past it.
void prepare_to_launch(const LaunchOptions& launch);

/// For a command that chose its own targets. What was named need then be judged on only one of
/// them.
void share_judging(std::vector<TargetResult>& results);

/// Throws UsageError for a black box.
void require_schedule(const ProcessRunner& runner);
/// The one world that a schedule file is written for.
std::optional<int> own_world(const ProcessRunner& runner);

/// Makes the proof the whole of the result. If it throws, the result holds what was found so far.
void prove_target(ProcessRunner& runner, const ProofScope& scope, TargetResult& result,
                  Console& console);

/// Runs `work`, and makes a shortfall of an interrupt or of trouble with the machine. `signal` is
/// set by an interrupt.
void attempt(std::string& incomplete_reason, std::optional<int>& signal,
             const std::function<void()>& work);

void print_result(Console& console, const TargetResult& result, bool strict);
/// "3 targets: 2 passed, 1 failed, 0 could not run; 120 cases in 1.5 s"
std::string format_total(const std::vector<TargetResult>& results, bool strict, double seconds);

}  // namespace lockstep
