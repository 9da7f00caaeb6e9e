#include "harness/runs/target_proof.hpp"

#include <fmt/core.h>

#include "harness/output/text/check_text.hpp"

namespace lockstep {
namespace {

/// Counts the proved cases that move data. As in a check, a world of one rank only copies, so it
/// counts only if no larger world was asked for.
std::size_t nontrivial_proofs(const ProofReport& proof, const ProofScope& scope) {
  std::size_t cases = 0;
  for (const auto& [world, counts] : proof.counts) {
    if (world == 1 && scope.worlds.back() > 1) continue;
    for (const std::size_t count : counts) cases += count > 0 ? 1 : 0;
  }
  return cases;
}

}  // namespace

void require_schedule(const ProcessRunner& runner) {
  if (runner.schedule()) return;
  throw UsageError(
      fmt::format("'{0}' is a black box, with no schedule; `lockstep check {1}` tests it",
                  runner.target().spelling, shell_word(runner.target().spelling)));
}

std::optional<int> schedule_file_world(const ProcessRunner& runner) {
  const auto& schedule = runner.schedule();
  if (!schedule || !schedule->own_shapes || schedule->own_shapes->empty()) return std::nullopt;
  return schedule->own_shapes->front().world;
}

void prove_target(ProcessRunner& runner, const ProofScope& scope, TargetResult& result,
                  Console& console) {
  ProofReport& proof = result.proof.emplace();
  const auto publish = [&] {
    result.report = {.cases = proof.cases,
                     .nontrivial_cases = nontrivial_proofs(proof, scope),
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

}  // namespace lockstep
