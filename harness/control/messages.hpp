#pragma once

#include <array>
#include <variant>

#include "collectives/backends/gpu/gpus.hpp"
#include "collectives/core/function_options.hpp"
#include "collectives/core/heap_fault.hpp"
#include "harness/control/spread.hpp"
#include "harness/control/timing.hpp"
#include "harness/targets/target.hpp"
#include "properties/observe/observer.hpp"
#include "properties/proof_check.hpp"

// Everything that passes between the supervisor and its workers. Both come from the same build, so
// the encoding is private and needs no version.
namespace lockstep {

/// Tells a worker what to load and how to reach the supervisor. It is passed in the environment.
struct Assignment {
  /// Open MPI forwards every variable that starts with OMPI_ to the ranks on other machines.
  static constexpr const char* variable = "OMPI_LOCKSTEP_ASSIGNMENT";
  /// The keeper puts the rank here when it starts the workers without a launcher.
  static constexpr const char* rank_variable = "LOCKSTEP_RANK";

  enum class Role { run, describe, prove };

  std::string address{};
  std::string token{};
  Target target{};
  int ranks = 1;
  Role role = Role::run;
  FunctionOptions function{};
  /// Set for a benchmark. Ranks then send heartbeats only if a request takes long, so as not to
  /// disturb the timing.
  bool timed = false;
  bool pinned = false;  ///< Each rank is pinned to one core while it is timed.
  std::vector<Setting> mca{};
  double timeout = 5;
  std::string folder{};      ///< A temporary folder for this launch, which the keeper removes.
  bool one_process = false;  ///< All ranks are threads of one worker.
  /// The user's launcher or hostfile starts the workers. It tells each its rank, and may place it
  /// on any machine.
  bool launched = false;
  /// Variables that the worker sets for itself, because a launcher may not forward them.
  std::vector<Setting> environment{};
  std::string python_server{};  ///< The address of the process that forks the Python ranks.
  Nodes nodes{};

  /// Whether the MPI library itself must take the pretended nodes for real ones. For a user's
  /// function it is enough, and far quicker, to change MPI's answers.
  bool launches_nodes() const { return !nodes.empty() && target.kind != Target::Kind::function; }
};

/// The first message from each rank.
struct Hello {
  int rank = 0;
  int world = 0;
  RankLocation location{};
};

/// What a worker has learnt about the target by loading it.
struct Description {
  Capabilities capabilities{};
  std::string library{};  ///< The version of MPI or NCCL, where one is used.
  std::optional<ScheduleExtent> schedule{};
  Gpus gpus{};
};

/// The worker cannot go on, for a reason that is not a fault of the target.
struct Refusal {
  /// The reason is a UsageError, and not an EnvironmentError.
  bool usage = false;
  std::string message{};
};

/// A rank sends this regularly while it works, so that the watchdog can tell a hang from slow
/// progress.
struct Heartbeat {
  std::uint64_t progress = 0;
  std::uint64_t transfers = 0;
  std::uint64_t polls = 0;
  bool blocked = false;
  std::string activity{};
  Moment moment{};
  double grace = 0;
  bool started = false;  ///< This has the same meaning as `Observation::started`.
  bool asleep = false;
};

/// Reports a fatal signal. A signal handler sends it, so it holds only plain bytes.
struct Crash {
  int signal = 0;
  /// Another process sent the signal, so the target did not cause it.
  bool sent_by_another = false;
  std::uintptr_t address = 0;
  int access = 0;  ///< 'r' for a read, 'w' for a write, or 0 if the processor does not say.
  bool in_guard = false;
  Observer::GuardHit hit{};
  Moment moment{};
  std::array<char, 32> call{};
  std::optional<HeapFault> heap_fault{};
  /// If the address was reached from MPI_IN_PLACE, this is its distance from that.
  std::optional<std::size_t> past_in_place{};
  /// The calls that led to the fault, the innermost first, without Lockstep's own.
  std::array<CodeAddress, 24> frames{};
};

/// Returns the stop that a crash on that rank amounts to.
Stop stop_of(int rank, const Crash& crash);

/// A message of the all-gather with which a plug-in's ranks find each other. Each rank sends its
/// own part, and the supervisor answers with all the parts.
struct Gather {
  std::string bytes{};
};

struct RunCase {
  Case tried{};
  bool capture = false;
};

struct Quit {
  /// The rank goes on sending heartbeats, and sends an Observation as the last thing that it does.
  bool watched = false;
};

using Message = std::variant<Quit, Hello, Description, Refusal, Heartbeat, Observation, StepReport,
                             Stop, Crash, Gather, RunCase, TrainingRun, ProofOrder, ProofAnswer,
                             TimedCall, LinkProbe, Timing>;

std::string encode(const Message& message);
/// Throws std::exception if the bytes are not a message.
Message decode(std::string_view bytes);

/// An assignment is encoded in base64, so that it fits in an environment variable.
std::string encode(const Assignment& assignment);
Assignment decode_assignment(std::string_view text);

}  // namespace lockstep
