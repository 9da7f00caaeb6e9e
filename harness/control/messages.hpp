#pragma once

#include <array>
#include <variant>

#include "collectives/backends/gpu/gpus.hpp"
#include "harness/control/spread.hpp"
#include "harness/control/timing.hpp"
#include "harness/targets/target.hpp"
#include "properties/observe/observer.hpp"
#include "properties/proof_check.hpp"

// All that passes between the supervisor and its workers. Both come from one build, so the
// encoding is private and needs no version.
namespace lockstep {

/// A worker's orders, handed to it in its environment.
struct Assignment {
  /// With this prefix, Open MPI passes it on to other machines unasked.
  static constexpr const char* variable = "OMPI_LOCKSTEP_ASSIGNMENT";
  static constexpr const char* rank_variable = "LOCKSTEP_RANK";

  enum class Role { run, describe, prove };

  std::string address{};
  std::string token{};
  Target target{};
  int ranks = 1;
  Role role = Role::run;
  bool wide_count = false;
  bool timed = false;   ///< The control socket stays quiet while ranks work, unless they take long.
  bool pinned = false;  ///< Each rank keeps to one core while it is timed.
  std::vector<Setting> mca{};
  double timeout = 5;
  std::string folder{};      ///< The launch's own.
  bool one_process = false;  ///< All ranks are its threads.
  bool launched = false;     ///< By a launcher, which says the rank, and may start it anywhere.
  std::vector<Setting> environment{};  ///< For what a launcher does not pass on.
};

struct Hello {
  int rank = 0;
  int world = 0;
  RankLocation location{};
};

struct Description {
  Capabilities capabilities{};
  std::string library{};  ///< The version of MPI or NCCL, where one is used.
  std::optional<ScheduleExtent> schedule{};
  Gpus gpus{};
};

/// The worker cannot go on, through no fault of the target's.
struct Refusal {
  bool usage = false;
  std::string message{};
};

/// Sent while a rank is at work.
struct Heartbeat {
  std::uint64_t progress = 0;
  std::uint64_t transfers = 0;
  std::uint64_t polls = 0;
  bool blocked = false;
  std::string activity{};
  Moment moment{};
  double grace = 0;
  bool started = false;  ///< As `Observation::started`.
};

/// Written by a signal handler, so it is plain bytes.
struct Crash {
  int signal = 0;
  bool sent_by_another = false;
  std::uintptr_t address = 0;
  int access = 0;  ///< 'r', 'w', or 0 where the processor does not say.
  bool in_guard = false;
  Observer::GuardHit hit{};
  Moment moment{};
  std::array<char, 32> call{};
};

/// A plug-in's bootstrap: one rank's part on the way up, all parts on the way down.
struct Gather {
  std::string bytes{};
};

struct RunCase {
  Case tried{};
  bool capture = false;
};

struct Quit {};

using Message = std::variant<Quit, Hello, Description, Refusal, Heartbeat, Observation, StepReport,
                             Stop, Crash, Gather, RunCase, TrainingRun, ProofOrder, ProofAnswer,
                             TimedCall, LinkProbe, Timing>;

std::string encode(const Message& message);
/// Throws std::exception on bytes that are no message.
Message decode(std::string_view bytes);

/// As text.
std::string encode(const Assignment& assignment);
Assignment decode_assignment(std::string_view text);

}  // namespace lockstep
