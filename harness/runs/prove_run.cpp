#include <fmt/core.h>

#include "harness/cli/commands.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/known/known_findings.hpp"
#include "harness/output/text/proof_summary.hpp"
#include "harness/runs/target_loading.hpp"
#include "harness/supervisor/interrupt.hpp"

namespace lockstep {
namespace {

constexpr const char* default_worlds = "1..64";
constexpr const char* kernel_worlds = "1..8";

struct ProveOptions {
  std::vector<std::string> targets{};
  ProofScope scope{};
  std::optional<int> ranks_per_node{};
  LaunchOptions launch{};
  Outputs outputs{};
  std::string known{};
  Named named{};
  bool allow_skips = false;
};

ProofScope scope_for(const ProcessRunner& runner, ProofScope scope) {
  if (!scope.worlds.empty()) return scope;
  if (runner.schedule()->is_kernel) scope.worlds = parse_worlds(kernel_worlds, most_proved_world);
  if (!scope.worlds.empty()) return scope;
  const std::optional<int> own = own_world(runner);
  scope.worlds = own ? std::vector{*own} : parse_worlds(default_worlds, most_proved_world);
  return scope;
}

/// What the command line names, and the proof has not covered.
std::vector<std::string> unproved(const ProofReport& proof, const ProveOptions& options) {
  if (proof.cases == 0 && !proof.findings.empty()) return {};
  if (proof.cases == 0) return {"any world or collective that was asked for"};
  Judged judged;
  for (const auto& [world, counts] : proof.counts) {
    for (const Collective collective : proof.collectives)
      judged.add({.collective = collective}, world);
  }
  return judged.missing(options.named);
}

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
      load_targets(options.targets, options.launch, options.allow_skips ? &results : nullptr);
  std::for_each(runners.begin(), runners.end(), require_schedule);
  const bool with_files = std::any_of(runners.begin(), runners.end(), own_world);

  Console console(options.outputs.takes_stdout());
  for (const TargetResult& result : results) print_result(console, result, strict);
  std::optional<int> signal;
  for (; !runners.empty(); runners.pop_front()) {
    ProcessRunner& runner = runners.front();
    TargetResult& result = results.emplace_back(TargetResult{runner.target().spelling});
    attempt(result.incomplete_reason, signal,
            [&] { prove_target(runner, scope_for(runner, options.scope), result, console); });
    if (result.proof && result.unjudged.empty()) result.unjudged = unproved(*result.proof, options);
    result.skips_allowed = options.allow_skips;
    if (bare) share_judging(results);
    known.apply(result);
    print_result(console, result, strict);
  }
  console.print(proof_legend(with_files) + "\n\n" + format_total(results, strict, watch.seconds()));
  const int code = options.outputs.publish("prove", results, 0, options.launch);
  if (signal) throw Interrupted(*signal);
  return code;
}

}  // namespace

Command prove_command() {
  const auto state = std::make_shared<ProveOptions>();
  ProveOptions& o = *state;
  const Flags flags{
      words("TARGET",
            "Algorithms, kernels, their plug-ins, or MSCCL files (default: the built-ins)",
            o.targets),
      list("--ranks", "LIST",
           fmt::format("World sizes, up to {} (default {}, and {} for kernels)", most_proved_world,
                       default_worlds, kernel_worlds),
           [&o](Text given) {
             o.scope.worlds = o.named.worlds = parse_worlds(given, most_proved_world);
           }),
      list("--count", "LIST", "Elements, such as 1000 or 2^33 (default: each world's awkward ones)",
           [&o](Text given) { o.scope.counts = parse_counts(given, most_proved_count); }),
      list("--collective", "LIST", "Only these collectives",
           [&o](Text given) {
             o.scope.collectives = parse_list<Collective>(given);
             o.named.collectives = parse_named<Collective>(given);
           }),
      ranks_per_node_flag(o.ranks_per_node),
      text("--known", "FILE", "Accept the findings that this file lists", o.known),
      allow_skips_flag(o.allow_skips),
      timeout_flag(o.launch),
      verbose_flag(o.launch)};
  return {"prove", "Prove schedules and kernels right for every input and interleaving",
          flags + output_flags(o.outputs) + metrics_flags(o.outputs),
          "  lockstep prove ring halving-doubling\n"
          "  lockstep prove ring --ranks 1024 --count 2^33\n"
          "  lockstep prove hierarchical --ranks-per-node 8\n"
          "  lockstep prove ./mine.so schedule.xml",
          [state] { return run_prove(*state); }};
}

}  // namespace lockstep
