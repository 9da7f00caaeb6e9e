#pragma once

#include "collectives/core/communicator.hpp"
#include "properties/oracle/error_sums.hpp"
#include "properties/oracle/mismatch.hpp"
#include "properties/symptoms/symptom.hpp"
#include "simulator/values/report.hpp"

// What a rank saw of a case. Judging these needs no further contact with the target.
namespace lockstep {

/// What one rank saw of a case that it ran to the end.
struct Observation {
  std::vector<std::uint64_t> digests{};    ///< A hash of each execution's output.
  std::vector<std::size_t> unsupported{};  ///< The indices of the calls that it did not run.
  Mismatch wrong{};                        ///< From the first execution that had wrong elements.
  Mismatch tolerated{};                    ///< Likewise for values that are legal but dangerous.
  /// The symptoms that the rank can tell without the others, one for each cause.
  std::vector<Symptom> symptoms{};
  std::optional<Traffic> sent{};  ///< What it sent to each world rank, in the whole case.
  std::optional<Flow> claimed{};  ///< The sum of `Completion::claimed` over the whole case.
  /// How many messages it sent to and received from each world rank. Empty if they are not counted.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> message_counts{};
  std::vector<std::string> outputs{};  ///< Each call's last output, with `RunOptions::capture`.
  bool bounded = false;  ///< Some element of an output had a bound that it could have broken.
  bool started = false;  ///< The process has finished a call, in this case or before it.
  /// In training, this says which call the target does not support, and why.
  std::string refusal{};
  sim::Report simulation{};          ///< What simulated GPUs saw. It is the same on every rank.
  std::vector<ErrorSums> errors{};   ///< Of each call, up to the last one that is compressed.
  std::optional<Pattern> pattern{};  ///< Of the last execution.
  /// The resources of which the target held more after every repetition of the last call.
  std::vector<std::string> growing{};
  Behaviour behaviour{};
};

/// Why a case ended before every rank had answered.
struct Stop {
  /// `guard` is a touch of a guard page, and `wrote_input` a write to an input that is read-only.
  /// With `incident`, simulated GPUs have stopped. With `own_memory`, the guarded heap or
  /// AddressSanitizer has caught the target. The rest come from Python code, which has raised
  /// an exception, has returned with a collective still under way, or has declined a strided view
  /// or a communicator.
  enum class Kind {
    hang,
    crash,
    guard,
    wrote_input,
    error,
    exit,
    vanished,
    incident,
    own_memory,
    raised,
    left_running,
    declined_form
  };

  struct Rank {
    enum class State { finished, blocked, busy, silent };
    State state = State::busy;
    std::string activity{};
  };

  Kind kind = Kind::hang;
  int rank = 0;  ///< The first rank to die.
  Moment moment{};
  std::string detail{};
  std::vector<Rank> ranks{};  ///< What each rank was doing, in a hang.
  double waited_seconds = 0;
  std::string output{};        ///< The last lines that the workers printed.
  bool maybe_network = false;  ///< The hang may be a lost connection between machines.
  std::string error_kind{};    ///< As `Symptom::error_kind`.
  bool in_start_up = false;    ///< It hung in a first call, which is allowed more time.
  sim::Incident incident{};
  sim::Report simulation{};          ///< What simulated GPUs saw before that incident.
  std::vector<std::string> notes{};  ///< Such as the lines of a traceback.
  Cause cause = Cause::crash;        ///< Only for `own_memory`.
  bool in_shutdown = false;          ///< All calls had ended.
};

/// What all ranks saw of a case. A rank that never answered has no observation.
struct Outcome {
  std::vector<std::optional<Observation>> ranks{};
  std::optional<Stop> stop{};
  double seconds = 0;
};

}  // namespace lockstep
