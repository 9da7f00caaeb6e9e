#include "properties/findings/reproducer.hpp"

namespace lockstep {
namespace {

/// A race that fails so many times in a row is likely to fail in a replay too.
constexpr std::size_t tries_for_a_race = 3;
/// A cheap case is said to fail every time once it has failed so many reruns.
constexpr std::size_t reruns_if_cheap = 5;
/// A case that does not fail every time gets this range of reruns, to tell how often it fails.
constexpr std::size_t min_reruns_if_intermittent = 4;
constexpr std::size_t max_reruns_if_intermittent = 20;
/// A wrong min or max is right by luck about one time in three.
constexpr std::size_t max_input_sets = 12;

/// A long or large case has many values already, and gets fewer sets.
std::size_t input_sets_for(const Case& tried) {
  constexpr std::size_t bytes_in_all_sets = 64 << 20;
  if (tried.training || tried.monitored || tried.executions() > 64) return 1;
  return std::clamp<std::size_t>(bytes_in_all_sets / (tried.executions() * tried.bytes() + 1), 1,
                                 max_input_sets);
}

void change_inputs(Case& tried) {
  for (Call& call : tried.calls) call.seed += call.repeat;
  tried = with_other_machine_seeds(tried, 0);
}

/// Returns the case after the last `calls` calls that its workers had run.
Case with_history(const Failure& failure, std::size_t calls) {
  Case longer = failure.tried;
  longer.calls.insert(longer.calls.begin(),
                      failure.history.end() - static_cast<std::ptrdiff_t>(calls),
                      failure.history.end());
  return longer;
}

/// Returns the case up to 32 times over, with other inputs each time.
Case repeated(const Case& once) {
  Case longer = once;
  for (std::size_t times = 1;
       times < 32 && longer.executions() * longer.bytes() < (8 << 20) && longer.executions() < 200;
       ++times) {
    for (Call call : once.calls) {
      call.seed += 1000 * times;
      longer.calls.push_back(call);
    }
  }
  return longer;
}

/// Returns the cases that might show the failure on fresh workers, the shortest first.
std::vector<Case> candidates_for(const Failure& failure) {
  constexpr std::size_t recent_calls = 4;
  std::vector<Case> cases{failure.tried};
  if (failure.tried.training || failure.tried.monitored) return cases;
  if (failure.history.size() > recent_calls) cases.push_back(with_history(failure, recent_calls));
  cases.push_back(repeated(failure.tried));
  if (!failure.history.empty()) cases.push_back(with_history(failure, failure.history.size()));
  return cases;
}

}  // namespace

Case cut_after(Case tried, const Symptom& symptom) {
  if (tried.training) return tried;
  tried.calls.resize(symptom.moment.call + 1);
  tried.calls.back().repeat = std::min(tried.calls.back().repeat, symptom.moment.repetition + 1);
  if (tried.calls.back().repeat == 1) tried.calls.back().graph = false;
  return tried;
}

Reproducer::Reproducer(CaseRunner& runner, const Finding& finding)
    : fresh_workers(finding.needs_fresh_workers),
      runner_(runner),
      symptom_(finding.symptom),
      is_costly_(finding.symptom.needs_restart || finding.tried.monitored ||
                 finding.tried.shuts_down || finding.tried.is_large()) {}

std::optional<Symptom> Reproducer::run(const Case& tried, const CaseRunner::Trial& trial) const {
  const Verdict verdict = runner_.run(tried, trial);
  const Symptom* symptom = verdict.find(symptom_);
  return symptom != nullptr ? std::optional(*symptom) : std::nullopt;
}

std::optional<Symptom> Reproducer::run(const Case& tried) const {
  return run(tried, {.fresh = fresh_workers, .short_timeout = short_timeout});
}

/// In Python, ranks that disagree on a size crash at some counts and hang at others. Such a hang is
/// not the symptom that is looked for, so it is not worth waiting out.
bool Reproducer::gives_up_early() const {
  return short_timeout ||
         (runner_.runner().capabilities().slow && !symptom_.is_hang() && symptom_.needs_restart);
}

std::optional<Symptom> Reproducer::run_until_sure(const Case& tried) const {
  std::optional<Symptom> symptom =
      run(tried, {.fresh = fresh_workers, .short_timeout = gives_up_early()});
  for (std::size_t tries = 1; symptom && is_cheap() && tries < tries_for_a_race; ++tries) {
    if (!run(tried)) return std::nullopt;
  }
  return symptom;
}

std::optional<Symptom> Reproducer::run_as_replay(const Case& tried) const {
  std::optional<Symptom> symptom = run(tried, {.fresh = true, .explain = true});
  // A costly case was tried only once while shrinking, so it may be a race that needs more tries.
  const bool may_be_a_race = is_costly_ && tried.executions() > 1;
  for (std::size_t tries = 1; !symptom && may_be_a_race && tries < tries_for_a_race; ++tries)
    symptom = run(tried, {.explain = true});
  return symptom;
}

std::optional<Case> Reproducer::isolate(const Failure& failure) {
  const CaseRunner::Trial on_fresh_workers{.fresh = true, .short_timeout = short_timeout};
  for (const Case& whole : candidates_for(failure)) {
    const auto symptom = run(whole, on_fresh_workers);
    if (!symptom) continue;
    // Ranks that run ahead into later calls may be part of the fault, so the cut is tried too.
    Case cut = cut_after(whole, *symptom);
    if (cut != whole && run_until_sure(cut)) return cut;
    if (is_costly_ || run_until_sure(whole)) return whole;
    fresh_workers = run(cut, on_fresh_workers).has_value();
    if (fresh_workers) return cut;
  }
  return std::nullopt;
}

Reproducer::Result Reproducer::run_with_many_inputs(Case tried) const {
  const std::size_t sets = input_sets_for(tried);
  for (std::size_t set = 0; set < sets; ++set, change_inputs(tried)) {
    const Verdict verdict =
        runner_.run(tried, {.fresh = fresh_workers && set == 0, .short_timeout = gives_up_early()});
    if (const Symptom* symptom = verdict.find(symptom_)) return {.failure = {{tried, *symptom}}};
    // An empty call has no values to judge, and passes by returning.
    const bool is_empty = !tried.training && tried.bytes() == 0;
    if (!verdict.symptoms.empty() || verdict.unsupported ||
        !(is_empty || verdict.checked.contains(symptom_.property)))
      return {};
  }
  return {.passed = true};
}

std::vector<std::optional<Symptom>> Reproducer::diagnose_with_other_inputs(Case tried) const {
  std::vector<std::optional<Symptom>> symptoms(is_cheap() ? max_input_sets : 2);
  for (std::optional<Symptom>& symptom : symptoms) {
    change_inputs(tried);
    symptom = run(tried, {.fresh = fresh_workers, .explain = true});
  }
  return symptoms;
}

Reproducer::Reruns Reproducer::count_reruns(const Case& tried) const {
  Reruns reruns;
  const double work_before = runner_.effort().work;
  const auto wanted = [&] {
    if (reruns.failed == reruns.total)
      return is_cheap() ? reruns_if_cheap : tried.executions() > 1 ? tries_for_a_race : 1;
    const bool has_cost_enough = fresh_workers || runner_.effort().work - work_before > 1 ||
                                 (is_costly_ && reruns.failed >= tries_for_a_race);
    return has_cost_enough ? min_reruns_if_intermittent : max_reruns_if_intermittent;
  };
  for (; reruns.total < wanted(); ++reruns.total) reruns.failed += run(tried) ? 1 : 0;
  return reruns;
}

}  // namespace lockstep
