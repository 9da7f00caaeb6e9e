#include "properties/simulated_trials.hpp"

#include "properties/judges/simulation_judge.hpp"

namespace lockstep {
namespace {

/// Work is in units of roughly a second.
constexpr double default_budget = 30;
/// Under `--cases`, each case adds this much to the budget, which limits the sizes.
constexpr double budget_for_a_case = 0.05;
/// Under `--time`, this share of it is planned for. A slower machine then still reaches every
/// stage.
constexpr double planned_share_of_time = 0.5;

// Searches for a failing seed get these shares of the budget, on top of it.
constexpr double share_for_one_search = 0.03;
constexpr double share_for_all_searches = 0.15;
constexpr double share_for_the_last_search = 0.1;
constexpr std::size_t max_seeds_in_a_search = 60;
constexpr std::size_t seeds_to_clear_an_assumption = 4;

double budget_for(const Scope& scope) {
  if (scope.seconds) return *scope.seconds * planned_share_of_time;
  return scope.cases ? static_cast<double>(*scope.cases) * budget_for_a_case : default_budget;
}

bool has_violation(const Verdict& verdict) {
  return std::ranges::any_of(verdict.symptoms, &Symptom::is_violation);
}

}  // namespace

SimulatedTrials::SimulatedTrials(Runner& runner, const Scope& scope, CheckReport& report,
                                 const CheckProgress& progress, const KnownFaults& known)
    : scope_(scope),
      report_(report),
      progress_(progress),
      runner_(runner, scope.traffic_limit),
      findings_(runner_, scope, known, report.coverage.completed, progress.on_finding),
      budget_(budget_for(scope)) {
  for (const int world : scope.worlds)
    supported_.try_emplace(world, scope, runner.capabilities(), world);
}

SimulatedTrials::~SimulatedTrials() {
  for (Finding& finding : findings_.findings()) {
    if (is_harmless_incident(finding.symptom) && !findings_.has_finding(Severity::violation))
      finding.symptom.notes.emplace_back("no run was found in which this does harm");
    report_.findings.push_back(std::move(finding));
  }
  report_.seconds = watch_.seconds();
}

double SimulatedTrials::share_used() const {
  if (scope_.cases) return static_cast<double>(report_.cases) / static_cast<double>(*scope_.cases);
  return scope_.seconds ? watch_.seconds() / *scope_.seconds : work_ / budget_;
}

bool SimulatedTrials::is_settled() const {
  return findings_.has_failed() || (scope_.stop_at && findings_.has_finding(*scope_.stop_at));
}

bool SimulatedTrials::is_over() const {
  return is_settled() || ((scope_.cases || scope_.seconds) && share_used() >= 1);
}

SimulatedTrials::Tried SimulatedTrials::attempt(Stage stage, const Case& tried, bool fresh,
                                                bool is_needed) {
  if (is_needed ? is_settled() || is_out_of_cases() : is_over()) return {};
  SupportedCases& supported = supported_.at(tried.ranks);
  const bool is_probe = tried.dropped() != sim::Assumption::none;
  if (!std::ranges::all_of(tried.calls, [&](const Call& call) { return supported.offers(call); })) {
    report_.skip(tried, "unsupported by the target");
    return {};
  }
  // What stopped a probe of one assumption says nothing about a probe of the next.
  if (!is_probe && findings_.avoids(tried)) {
    report_.skip(tried, "set aside, as they would repeat a hang, crash or error");
    return {};
  }

  const double work_before = runner_.effort().work;
  const Verdict verdict = run(stage, tried, fresh);
  Tried result{!verdict.unsupported, !verdict.symptoms.empty(), runner_.effort().work - work_before,
               verdict.simulation.launches};
  work_ += result.work;
  if (is_probe) {
    file_probe(tried, verdict);
    return result;
  }
  file(tried, verdict);

  const std::size_t sites_before = racy_sites_.size();
  for (const sim::Incident& incident : verdict.simulation.incidents)
    racy_sites_.insert(incident.site);
  const bool has_new_site = racy_sites_.size() > sites_before;
  if (has_new_site && !has_violation(verdict) && search_work_ < share_for_all_searches * budget_)
    search_seeds(tried, fresh, share_for_one_search * budget_);
  return result;
}

Verdict SimulatedTrials::run(Stage stage, const Case& tried, bool fresh) {
  if (progress_.on_case) progress_.on_case(report_, tried.ranks, false);
  Verdict verdict = runner_.run(tried, {.fresh = fresh});
  if (!verdict.unsupported) {
    report_.add(stage, tried, verdict, tried.ranks == 1 && scope_.worlds.back() > 1);
    return verdict;
  }
  for (const Call& call : tried.calls) {
    if (call.count > 0) supported_.at(tried.ranks).decline(call);
  }
  report_.skip(tried, "unsupported by the target");
  return verdict;
}

/// Races are held back, because a later case may yet show what harm they do.
void SimulatedTrials::file(const Case& tried, Verdict verdict) {
  for (const Symptom& symptom : verdict.symptoms) {
    if (is_harmless_incident(symptom)) harmless_.push_back({tried, symptom, runner_.history()});
  }
  std::erase_if(verdict.symptoms, is_harmless_incident);
  if (progress_.on_case && !verdict.symptoms.empty()) progress_.on_case(report_, tried.ranks, true);
  triage_.file(tried, verdict, supported_.at(tried.ranks));
  findings_.file_incidental_failures(supported_);
}

/// An assumption is blamed only if the case passes with it, under several seeds.
void SimulatedTrials::file_probe(const Case& probe, const Verdict& verdict) {
  if (verdict.symptoms.empty()) return;
  const std::vector<Call> history = runner_.history();
  Case assuming = probe;
  for (Call& call : assuming.calls) call.dropped = sim::Assumption::none;
  for (std::size_t i = 0; i < seeds_to_clear_an_assumption; ++i) {
    const Verdict other = runner_.run(assuming, {.fresh = i == 0});
    if (has_violation(other)) {
      report_.add(Stage::assumptions, assuming, other, false);
      return file(assuming, other);
    }
    assuming = with_other_machine_seeds(assuming, ++last_salt_);
  }
  for (const Symptom& symptom : verdict.symptoms)
    findings_.file({probe, symptom, history}, supported_.at(probe.ranks));
}

/// A race in a target's set-up can show again only on `fresh` workers.
void SimulatedTrials::search_seeds(const Case& racy, bool fresh, double max_work) {
  const double work_before = runner_.effort().work;
  const auto spent = [&] { return runner_.effort().work - work_before; };
  for (std::size_t i = 0; i < max_seeds_in_a_search && spent() < max_work && !is_over(); ++i) {
    Case other = with_other_machine_seeds(racy, ++last_salt_);
    for (Call& call : other.calls) call.seed += last_salt_ * racy.executions();
    const Verdict verdict = run(Stage::races, other, fresh);
    file(other, verdict);
    if (has_violation(verdict)) break;
  }
  search_work_ += spent();
}

void SimulatedTrials::finish() {
  // The first failure of a kind is the one that is shrunk, so the smallest goes first.
  std::vector<Failure> harmless = std::move(harmless_);
  std::ranges::stable_sort(harmless, {}, [](const Failure& failure) {
    return std::pair(failure.tried.ranks, failure.tried.executions() * failure.tried.bytes());
  });
  for (const Failure& failure : harmless) {
    if (findings_.has_failed()) break;
    const Finding finding = findings_.file(failure, supported_.at(failure.tried.ranks));
    if (finding.failures > 1) continue;
    findings_.file_incidental_failures(supported_);
    // The shrunk case is the cheapest that has the race, so it can be given the most seeds.
    search_seeds(finding.tried, true, share_for_the_last_search * budget_);
  }
  findings_.survey(supported_);
  findings_.file_incidental_failures(supported_);
}

}  // namespace lockstep
