#include "harness/runs/prove_run.hpp"

#include <fmt/core.h>

#include "harness/known/known_findings.hpp"
#include "harness/output/text/proof_summary.hpp"
#include "harness/runs/target_loading.hpp"
#include "harness/runs/target_proof.hpp"
#include "harness/runs/target_results.hpp"
#include "harness/supervisor/interrupt.hpp"

namespace lockstep {
namespace {

ProofScope scope_for(const ProcessRunner& runner, ProofScope scope) {
  if (!scope.worlds.empty()) return scope;
  const bool is_kernel = runner.schedule()->is_kernel;
  if (const std::optional<int> own = is_kernel ? std::nullopt : schedule_file_world(runner)) {
    scope.worlds = {*own};
    return scope;
  }
  const int largest = is_kernel ? default_proved_kernel_worlds : default_proved_worlds;
  for (int world = 1; world <= largest; ++world) scope.worlds.push_back(world);
  return scope;
}

/// Lists what the command line names and no proof has covered with data in it.
std::vector<std::string> unproved(const TargetResult& result, const NamedByUser& named) {
  const ProofReport& proof = *result.proof;
  if (proof.cases == 0 && !proof.findings.empty()) return {};
  if (proof.cases == 0) return {"any world or collective that was asked for"};
  // A world and count are in the report only once every collective has been proved for them.
  JudgedCalls judged;
  for (const auto& [world, counts] : proof.counts) {
    for (const Collective collective : proof.collectives) {
      for (const std::size_t count : counts)
        judged.add({.collective = collective, .count = count}, world);
    }
  }
  std::vector<std::string> missing = judged.missing(named);
  if (missing.empty() && result.report.nontrivial_cases == 0)
    missing.emplace_back("anything that was asked for");
  return missing;
}

}  // namespace

int run_prove(ProveOptions options) {
  const Stopwatch watch;
  const bool strict = options.outputs.strict;
  options.outputs.require_writable();
  const KnownFindings known =
      options.known.empty() ? KnownFindings() : KnownFindings::read(options.known);
  const bool bare = options.targets.empty();
  if (bare) {
    options.targets = algorithm_names();
    if (options.scope.worlds.empty() && contains(options.scope.collectives, Collective::all_reduce))
      options.targets.insert(options.targets.end(), {"one-shot", "two-shot", "auto"});
  }
  if (options.ranks_per_node) set_ranks_per_node(options.targets, *options.ranks_per_node);
  std::vector<TargetResult> results;
  std::list<ProcessRunner> runners =
      load_targets(options.targets, options.launch, {&results, options.allow_skips});
  std::for_each(runners.begin(), runners.end(), require_schedule);
  const bool with_files = std::any_of(runners.begin(), runners.end(), schedule_file_world);

  Console console(options.outputs.takes_stdout());
  for (const TargetResult& result : results) print_result(console, result, strict);
  std::optional<int> signal;
  for (; !runners.empty(); runners.pop_front()) {
    ProcessRunner& runner = runners.front();
    TargetResult& result = results.emplace_back(TargetResult{runner.target().spelling});
    run_or_record_failure(result.incomplete_reason, signal, [&] {
      prove_target(runner, scope_for(runner, options.scope), result, console);
    });
    if (result.proof && result.unjudged.empty()) result.unjudged = unproved(result, options.named);
    result.skips_allowed = options.allow_skips;
    if (bare) excuse_if_judged_elsewhere(results);
    known.apply(result);
    print_result(console, result, strict);
  }
  console.print(proof_legend(with_files) + "\n\n" + format_total(results, strict, watch.seconds()));
  const int code = options.outputs.publish("prove", results, 0, options.launch);
  if (signal) throw Interrupted(*signal);
  return code;
}

}  // namespace lockstep
