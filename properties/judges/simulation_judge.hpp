#pragma once

#include "properties/judges/judge.hpp"

namespace lockstep {

/// Adds what simulated GPUs saw to a verdict that is otherwise complete. Races and uninitialised
/// reads become notes on a violation if there is one, and warnings if not. If an assumption was
/// dropped, a violation becomes a warning that names it.
void judge_simulation(const Outcome& outcome, sim::Assumption dropped, Verdict& verdict);

Cause cause_of_incident(const sim::Incident& incident);

/// Whether this is the warning about a race or an uninitialised read in a run that did not fail.
bool is_harmless_incident(const Symptom& symptom);

}  // namespace lockstep
