#pragma once

#include "collectives/core/communicator.hpp"
#include "properties/oracle/mismatch.hpp"
#include "properties/symptoms/symptom.hpp"

// What a rank saw of a case. Judging these needs no further contact with the target.
namespace lockstep {

struct Observation {
  std::vector<std::uint64_t> digests{};    ///< Of each execution's output.
  std::vector<std::size_t> unsupported{};  ///< Indices of calls.
  Mismatch wrong{};                        ///< The first execution with any, if there is one.
  Mismatch tolerated{};
  std::vector<Symptom> symptoms{};  ///< Those that the rank can tell alone, one for each cause.
  std::optional<Traffic> sent{};    ///< Over the whole case, by world rank.
  std::optional<Flow> claimed{};    ///< As `Completion::claimed`, over the whole case.
  /// By world rank, the messages sent to it and received from it. Empty if not tracked.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ledger{};
  std::vector<std::string> outputs{};  ///< If asked for: each call's last output.
  bool bounded = false;   ///< Some element of an output had a bound that it could have broken.
  bool started = false;   ///< The process has finished a call, in this case or before it.
  std::string refusal{};  ///< In training: the call that the target does not support, and why.
};

/// Why a case ended before every rank had answered.
struct Stop {
  enum class Kind { hang, crash, guard, error, exit, vanished };

  struct Rank {
    enum class State { finished, blocked, busy, silent };
    State state = State::busy;
    std::string activity{};
  };

  Kind kind = Kind::hang;
  int rank = 0;  ///< The first to die.
  Moment moment{};
  std::string detail{};
  std::vector<Rank> ranks{};  ///< In a hang.
  double waited_seconds = 0;
  std::string output{};  ///< The last lines that the workers printed.
  bool maybe_network = false;
  std::string error_kind{};  ///< As `Symptom::error_kind`.
  bool in_start_up = false;  ///< A hang that was given the start-up's allowance too.
};

struct Outcome {
  std::vector<std::optional<Observation>> ranks{};
  std::optional<Stop> stop{};
  double seconds = 0;
};

}  // namespace lockstep
