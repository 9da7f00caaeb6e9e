#include "properties/judges/stop_symptom.hpp"

#include <cmath>
#include <map>
#include <utility>

#include <fmt/core.h>

namespace lockstep {
namespace {

using State = Stop::Rank::State;

std::string doing(const Stop::Rank& rank) {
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
    const std::string activity = doing(stop.ranks[i]);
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

  constexpr std::size_t most_lines = 10;
  for (const auto& [activity, ranks] : by_activity) {
    if (symptom.notes.size() < most_lines)
      symptom.notes.push_back(rank_list(ranks) + ": " + activity);
  }
  if (by_activity.size() <= 3)
    symptom.message += " (" + joined(std::exchange(symptom.notes, {}), "; ") + ")";
}

}  // namespace

Symptom symptom_of(const Stop& stop) {
  Symptom symptom{.property = Property::termination,
                  .message = fmt::format("rank {} {}", stop.rank, stop.detail),
                  .moment = stop.moment,
                  .needs_restart = true,
                  .error_kind = stop.error_kind};
  switch (stop.kind) {
    case Stop::Kind::hang:
      symptom.cause = "hang";
      symptom.maybe_external = stop.maybe_network;
      describe_hang(stop, symptom);
      break;
    case Stop::Kind::crash: symptom.cause = "crash"; break;
    case Stop::Kind::exit: symptom.cause = "exit"; break;
    case Stop::Kind::vanished:
      symptom.cause = "vanished";
      symptom.maybe_external = true;
      break;
    case Stop::Kind::error:
      symptom.property = Property::protocol;
      symptom.cause = "mpi-error";
      break;
    case Stop::Kind::guard:
      symptom.property = Property::memory;
      symptom.cause =
          stop.detail.find("read-only") == std::string::npos ? "out-of-bounds" : "input-changed";
      break;
  }
  for (const std::string& line : split(stop.output, '\n')) {
    if (!line.empty()) symptom.notes.push_back("| " + line);
  }
  return symptom;
}

}  // namespace lockstep
