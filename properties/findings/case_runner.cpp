#include "properties/findings/case_runner.hpp"

#include <climits>

#include "properties/cases/limits.hpp"
#include "properties/cases/sample.hpp"
#include "properties/judges/diagnosis.hpp"
#include "properties/judges/training_judge.hpp"

namespace lockstep {
namespace {

/// Estimates the seconds that a case takes on a quick machine.
double work_of(const Case& tried) {
  double for_each_rank = tried.training ? 1e-3 : 50e-6;
  for (const Call& call : tried.calls) {
    for_each_rank += static_cast<double>(call.repeat) *
                     (5e-6 + static_cast<double>(call.bytes(tried.ranks)) / 2e9);
  }
  return for_each_rank * tried.ranks;
}

/// Does the same for simulated GPUs, whose own work is counted and need not be estimated.
double simulated_work_of(const Case& tried, const sim::Report& report, bool on_fresh_workers) {
  const double for_each_call = 0.1e-3 + static_cast<double>(tried.bytes()) * 10e-9;
  const double for_each_rank =
      (on_fresh_workers ? 9e-3 : 0.7e-3) + static_cast<double>(tried.executions()) * for_each_call;
  return static_cast<double>(report.work) * 70e-9 + for_each_rank * tried.ranks;
}

}  // namespace

CaseRunner::CaseRunner(Runner& runner, std::string traffic_limit)
    : runner_(runner),
      contract_{runner.capabilities(), std::move(traffic_limit), runner.trainer_under_test()} {}

Verdict CaseRunner::run(const Case& tried, const Trial& trial) {
  // The workers do not know the limits that the user has stated, so they are enforced here.
  if (!is_within_limits(tried, contract_.capabilities)) return {.unsupported = true};
  if (tried.shuts_down && !runner_.watches_shutdown()) return {.unsupported = true};
  if (tried.has_graph() && !runner_.captures_graphs(tried.ranks)) return {.unsupported = true};
  Verdict verdict = tried.monitored ? run_monitored(tried, trial) : run_once(tried, trial);
  limit_error_kinds(verdict);
  if (listener) listener(tried, trial, verdict);
  if (!trial.explain) return verdict;
  // Other inputs are tried only while the workers last, since each try would then take a launch.
  // Simulated GPUs repeat a race only from a fresh start, so there the tries are few.
  const bool is_simulated = contract_.capabilities.simulated;
  int tries_left = is_simulated ? 10 : INT_MAX;
  const Rerun rerun = [&](const Case& other) {
    return ranks_ == 0 || --tries_left < 0 ? std::nullopt
                                           : run(other, {.fresh = is_simulated}).wrong;
  };
  explain_wrong_value(tried, verdict, rerun,
                      [&](const Case& other) { return ranks_ == 0 ? std::nullopt : probe(other); });
  return verdict;
}

void CaseRunner::discard() {
  runner_.discard();
  ranks_ = 0;
}

std::optional<Verdict> CaseRunner::probe(Case tried) {
  const Capabilities& capabilities = contract_.capabilities;
  const std::size_t max_bytes = capabilities.simulated ? 2 << 20 : 256 << 20;
  for (Call& call : tried.calls) call.count = std::min(call.count, capabilities.max_count);
  tried.nodes = nodes_;
  tried.shuts_down = false;
  if (!nodes_.empty() && nodes_.ranks() != tried.ranks) return std::nullopt;
  fit_to_limits(tried, capabilities);
  if (tried.bytes() * tried.executions() * static_cast<std::size_t>(tried.ranks) > max_bytes)
    return std::nullopt;
  const Outcome outcome = runner_.run(tried, {.short_timeout = true});
  Verdict verdict = judge(tried, outcome, contract_);
  if (!verdict.needs_restart()) return verdict;
  discard();
  return std::nullopt;
}

/// Each error code gets a finding of its own. A function that was declared void returns a different
/// one every time, so all codes after the first few count as one.
void CaseRunner::limit_error_kinds(Verdict& verdict) {
  constexpr std::size_t max_kinds = 8;
  for (Symptom& symptom : verdict.symptoms) {
    if (symptom.error_kind.empty() || symptom.cause == Cause::resource_leak) continue;
    if (error_kinds_.size() < max_kinds) error_kinds_.insert(symptom.error_kind);
    if (!error_kinds_.contains(symptom.error_kind)) symptom.error_kind = "other";
  }
}

/// The MPI library's monitoring changes how the library behaves, and the user did not ask for it.
/// So if anything but the traffic goes wrong with it on, the case is judged with it off.
Verdict CaseRunner::run_monitored(const Case& tried, const Trial& trial) {
  const auto is_traffic = [](const Symptom& symptom) {
    return symptom.property == Property::traffic;
  };
  try {
    Verdict verdict = run_once(tried, trial);
    if (std::all_of(verdict.symptoms.begin(), verdict.symptoms.end(), is_traffic)) return verdict;
  } catch (const EnvironmentError&) {
    ranks_ = 0;  // If monitoring is not the trouble, the next launch fails too.
  }
  Case unmonitored = tried;
  unmonitored.monitored = false;
  return run_once(unmonitored, trial);
}

Verdict CaseRunner::run_once(const Case& tried, const Trial& trial) {
  constexpr std::size_t max_history = 20'000;
  if (trial.fresh) runner_.discard();
  const bool on_fresh_workers = trial.fresh || ranks_ != tried.ranks || nodes_ != tried.nodes;
  if (on_fresh_workers) {
    history_.clear();
    ++effort_.restarts;
  } else {
    history_.insert(history_.end(), last_calls_.begin(), last_calls_.end());
  }
  if (history_.size() > 2 * max_history)
    history_.erase(history_.begin(), history_.end() - max_history);
  last_calls_ = tried.calls;
  ranks_ = tried.ranks;
  nodes_ = tried.nodes;

  const RunOptions options{
      .capture = trial.explain, .short_timeout = trial.short_timeout, .nodes = tried.nodes};
  Outcome outcome;
  Verdict verdict;
  if (tried.training) {
    TrainingRun run{tried.training->job.build(), tried.training->settings};
    run.start = initial_state(run.job);
    TrainingJudge judge(run, tried.ranks, contract_);
    outcome = runner_.train(
        tried.ranks, run, [&](const auto& reports) { judge.step(reports); }, options);
    verdict = judge.finish(outcome);
  } else {
    outcome = runner_.run(tried, options);
    verdict = judge(tried, outcome, contract_);
  }
  effort_.work += contract_.capabilities.simulated
                      ? simulated_work_of(tried, verdict.simulation, on_fresh_workers)
                  : contract_.capabilities.slow ? slow_work_of(tried, on_fresh_workers)
                                                : work_of(tried);
  if (verdict.needs_restart() || verdict.behaviour.worn_out || tried.monitored || tried.shuts_down)
    discard();
  return verdict;
}

}  // namespace lockstep
