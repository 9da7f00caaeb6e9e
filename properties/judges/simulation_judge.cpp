#include "properties/judges/simulation_judge.hpp"

#include <fmt/core.h>

namespace lockstep {
namespace {

using Incidents = std::vector<sim::Incident>;
using IncidentKind = sim::Incident::Kind;

/// One missing barrier gives a race for every unrolled access, so only the first few are shown.
constexpr std::size_t max_incidents_shown = 2;

sim::Report report_in(const Outcome& outcome) {
  if (outcome.stop) return outcome.stop->simulation;
  return !outcome.ranks.empty() && outcome.ranks[0] ? outcome.ranks[0]->simulation : sim::Report{};
}

/// Returns one incident for each site, and first those that took effect.
Incidents ranked(Incidents incidents) {
  std::ranges::stable_partition(incidents, &sim::Incident::took_effect);
  std::set<std::string> sites;
  Incidents distinct;
  for (sim::Incident& incident : incidents) {
    if (sites.insert(incident.site).second) distinct.push_back(std::move(incident));
  }
  return distinct;
}

/// Appends the incidents from number `first` on.
void add_incident_notes(Symptom& symptom, const Incidents& incidents, std::size_t first) {
  for (std::size_t i = first; i < std::min(incidents.size(), max_incidents_shown); ++i) {
    const sim::Incident& incident = incidents[i];
    const char* lead = !symptom.is_violation() ? "and: "
                       : incident.took_effect  ? "this took effect in the run: "
                                               : "this was in the run too, and may be the cause: ";
    symptom.notes.push_back(lead + incident.message);
    for (const std::string& note : incident.notes) symptom.notes.push_back("  " + note);
  }
  if (incidents.size() > max_incidents_shown) {
    symptom.notes.push_back(fmt::format(
        "and the like at {}", counted(incidents.size() - max_incidents_shown, "more place")));
  }
}

void explain_with_incidents(Symptom& symptom, Incidents incidents) {
  // A race that changed nothing cannot have sent an access astray, and it would only distract from
  // one that did change something.
  const bool is_timing_fault = symptom.property != Property::memory;
  if (!is_timing_fault || std::ranges::any_of(incidents, &sim::Incident::took_effect)) {
    std::erase_if(incidents, [](const sim::Incident& incident) {
      return incident.kind == IncidentKind::race && !incident.took_effect;
    });
  }
  add_incident_notes(symptom, incidents, 0);
}

void add_incident_warnings(const Incidents& all, Verdict& verdict) {
  for (const IncidentKind kind : {IncidentKind::race, IncidentKind::uninitialised_read}) {
    Incidents incidents = all;
    std::erase_if(incidents, [&](const sim::Incident& incident) { return incident.kind != kind; });
    if (incidents.empty()) continue;
    Symptom& warning =
        verdict.symptoms.emplace_back(Symptom{.cause = cause_of_incident(incidents[0]),
                                              .message = incidents[0].message,
                                              .severity = Severity::warning,
                                              .notes = incidents[0].notes});
    add_incident_notes(warning, incidents, 1);
  }
}

Symptom assumption_warning(const Symptom& failure, sim::Assumption dropped) {
  const int number = static_cast<int>(dropped);
  Symptom warning{.cause = Cause::needs_assumption,
                  .message = fmt::format("relies on assumption {}, which PTX does not promise: {}",
                                         number, sim::statement_of(dropped)),
                  .severity = Severity::warning,
                  .moment = failure.moment,
                  .notes = {"without it: " + failure.message},
                  .error_kind = fmt::format("assumption {}", number)};
  for (const std::string& note : failure.notes) warning.notes.push_back("  " + note);
  return warning;
}

}  // namespace

void judge_simulation(const Outcome& outcome, sim::Assumption dropped, Verdict& verdict) {
  verdict.simulation = report_in(outcome);
  const Incidents incidents = ranked(verdict.simulation.incidents);
  const auto violation = std::ranges::find_if(verdict.symptoms, &Symptom::is_violation);
  if (violation == verdict.symptoms.end()) {
    // Without an assumption nearly every kernel has races, and only a failure is worth a warning.
    if (dropped == sim::Assumption::none) add_incident_warnings(incidents, verdict);
    return;
  }
  explain_with_incidents(*violation, incidents);
  if (dropped == sim::Assumption::none || violation->maybe_external) return;
  const bool needs_restart = verdict.needs_restart();
  verdict.symptoms = {assumption_warning(*violation, dropped)};
  verdict.symptoms[0].needs_restart = needs_restart;
  verdict.wrong.reset();
}

Cause cause_of_incident(const sim::Incident& incident) {
  switch (incident.kind) {
    case IncidentKind::race: return Cause::race;
    case IncidentKind::uninitialised_read: return Cause::uninitialised_read;
    case IncidentKind::stray_access: return Cause::out_of_bounds;
    case IncidentKind::misaligned_access: return Cause::misaligned_access;
    case IncidentKind::trap: return Cause::crash;
    case IncidentKind::deadlock: return Cause::deadlock;
    case IncidentKind::torn_read:
    case IncidentKind::refusal: break;
  }
  throw std::invalid_argument("this kind of incident is no fault of the target");
}

bool is_harmless_incident(const Symptom& symptom) {
  return !symptom.is_violation() &&
         (symptom.cause == Cause::race || symptom.cause == Cause::uninitialised_read);
}

}  // namespace lockstep
