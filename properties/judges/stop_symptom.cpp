#include "properties/judges/stop_symptom.hpp"

#include <cmath>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "properties/judges/simulation_judge.hpp"

namespace lockstep {
namespace {

using State = Stop::Rank::State;

std::string describe_state(const Stop::Rank& rank) {
  if (rank.state == State::finished) return "returned";
  if (rank.state == State::silent) return "no longer answering: stopped or frozen";
  if (rank.activity.empty()) return "busy or asleep in its own code";
  return (rank.state == State::blocked ? "waiting in " : "in ") + rank.activity;
}

void describe_hang(const Stop& stop, Symptom& symptom) {
  std::map<State, std::vector<int>> by_state;
  std::vector<std::pair<std::string, std::vector<int>>> by_activity;
  std::vector<int> stuck;
  for (std::size_t i = 0; i < stop.ranks.size(); ++i) {
    const int rank = static_cast<int>(i);
    const std::string activity = describe_state(stop.ranks[i]);
    auto same = std::find_if(by_activity.begin(), by_activity.end(),
                             [&](const auto& entry) { return entry.first == activity; });
    if (same == by_activity.end()) same = by_activity.insert(same, {activity, {}});
    same->second.push_back(rank);
    by_state[stop.ranks[i].state].push_back(rank);
    if (stop.ranks[i].state != State::finished) stuck.push_back(rank);
  }

  std::string reason =
      fmt::format("no progress for {:g} s, past {}", std::floor(stop.waited_seconds * 10) / 10,
                  stop.in_start_up ? "--timeout and a first call's --launch-timeout" : "--timeout");
  if (by_state.contains(State::silent)) {
    symptom.maybe_external = true;
    reason = rank_list(by_state[State::silent]) + " stopped answering; " + reason;
  } else if (!by_state.contains(State::busy)) {
    reason = "deadlock";
  } else if (by_state.contains(State::blocked)) {
    reason = rank_list(by_state[State::busy]) + " stalled, and the others wait; " + reason;
  }
  symptom.message = fmt::format("{} never returned: {}", rank_list(stuck), reason);

  constexpr std::size_t max_lines = 10;
  for (const auto& [activity, ranks] : by_activity) {
    if (symptom.notes.size() < max_lines)
      symptom.notes.push_back(rank_list(ranks) + ": " + activity);
  }
  if (by_activity.size() <= 3)
    symptom.message += " (" + joined(std::exchange(symptom.notes, {}), "; ") + ")";
}

Cause cause_of(const Stop& stop) {
  switch (stop.kind) {
    case Stop::Kind::hang: return Cause::hang;
    case Stop::Kind::crash: return Cause::crash;
    case Stop::Kind::guard: return Cause::out_of_bounds;
    case Stop::Kind::wrote_input: return Cause::input_changed;
    case Stop::Kind::error: return Cause::mpi_error;
    case Stop::Kind::exit: return Cause::exit;
    case Stop::Kind::vanished: return Cause::vanished;
    case Stop::Kind::incident: return cause_of_incident(stop.incident);
    case Stop::Kind::raised:
    case Stop::Kind::declined_form: return Cause::error_returned;
    case Stop::Kind::own_memory: return stop.cause;
    case Stop::Kind::left_running: return Cause::request_left_open;
  }
  throw std::invalid_argument("unknown kind of stop");
}

}  // namespace

Symptom symptom_of(const Stop& stop) {
  Symptom symptom{.cause = cause_of(stop),
                  .message = fmt::format("rank {} {}", stop.rank, stop.detail),
                  .moment = stop.moment,
                  .notes = stop.notes,
                  .error_kind = stop.error_kind,
                  .maybe_external = stop.kind == Stop::Kind::vanished,
                  .needs_restart = true};
  if (stop.kind == Stop::Kind::hang) {
    symptom.maybe_external = stop.maybe_network;
    describe_hang(stop, symptom);
  }
  if (stop.kind == Stop::Kind::incident) {
    symptom.message = stop.incident.message;
    symptom.notes = stop.incident.notes;
  }
  if (stop.in_shutdown) {
    // MPI_Finalize waits for the launcher, which may itself have been stopped.
    symptom.maybe_external = symptom.maybe_external || symptom.is_hang();
    symptom.message = "while shutting down, " + symptom.message;
    symptom.error_kind =
        (symptom.error_kind.empty() ? name_of(symptom.cause) : symptom.error_kind) + " in shutdown";
  }
  for (const std::string& line : split(stop.output, '\n')) {
    if (!line.empty()) symptom.notes.push_back("| " + line);
  }
  return symptom;
}

}  // namespace lockstep
