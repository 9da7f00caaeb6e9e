#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectives/core/capabilities.hpp"
#include "collectives/core/memory.hpp"
#include "collectives/core/traffic.hpp"
#include "collectives/support/stopwatch.hpp"

namespace lockstep {

/// How hard a backend should make life for the code under test.
struct Conditions {
  bool strict = false;     ///< The harshest behaviour that its standard allows.
  bool delays = false;     ///< Pauses between transfers, and wildcards matched awkwardly.
  std::uint64_t seed = 0;  ///< For every choice that those two leave open.
};

/// One rank's part in one collective. In place, the smaller buffer is this rank's share of the
/// larger one, as in NCCL. An in-place reduce-scatter may overwrite all of its input.
struct Operation {
  Collective collective = Collective::all_reduce;
  NamedType type{};
  Op op = Op::sum;
  std::size_t count = 0;
  int root = 0;
  bool in_place = false;
  ConstBytes input{};
  Bytes output{};
  Conditions conditions{};
  std::shared_ptr<void> ready{};  ///< On a GPU: an event on another stream, to come after.
};

/// A rule of the transport that the target broke.
struct ProtocolError {
  std::string rule;  ///< Stable, such as "leaked-request".
  std::string message;
  bool needs_restart = false;  ///< Later calls on these ranks cannot be trusted.
  bool warning = false;        ///< It is legal, but often a mistake.
};

struct Completion {
  /// `faulted` is a stray access on a GPU.
  enum class Status { done, unsupported, failed, timed_out, faulted };

  Status status = Status::done;
  /// What went wrong. With `unsupported` it is the declared limit that the call is beyond, and
  /// empty if the target itself was asked and declined.
  std::string error{};
  /// What tells this error from others, whatever the call: its code, for example.
  std::string error_kind{};
  std::vector<ProtocolError> protocol_errors{};
  std::optional<Traffic> sent{};  ///< Empty when the backend cannot see all that was sent.
  std::optional<Flow> claimed{};  ///< By a formula that only the target itself has.
  /// By peer, the messages sent to it and those received from it. Empty when not tracked.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ledger{};
  std::optional<double> seconds{};  ///< Of a loop, by a GPU's own clock.

  bool broke() const { return status >= Status::failed; }
  /// Whether the target itself answered that it does not support the call.
  bool declined() const { return status == Status::unsupported && error.empty(); }
};

/// Calls in a row, with as little as possible between them.
struct Loop {
  std::size_t calls = 1;
  /// If set, gets the time of each call. Reading the clock slows the shortest calls down.
  std::vector<double>* laps = nullptr;

  /// Ends early if `call` returns false.
  template <class Call>
  void run(Call call) const {
    if (laps == nullptr) {
      for (std::size_t i = 0; i < calls && call(); ++i) {
      }
      return;
    }
    Stopwatch watch;
    for (std::size_t i = 0; i < calls && call(); ++i) laps->push_back(watch.lap());
  }
};

/// One rank's handle on a target. All ranks must issue the same operations in the same order.
class Communicator {
 public:
  /// An operation under way. Its buffers belong to the communicator until `finish` returns.
  class Pending {
   public:
    virtual ~Pending() = default;
    virtual Completion finish() = 0;

    /// Once it is finished: these were started as it began and as it ended.
    Stopwatch began;
    Stopwatch ended;
  };

  Communicator(int rank, int world);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator();

  int rank() const { return rank_; }
  int world() const { return world_; }
  virtual const Capabilities& capabilities() const = 0;
  virtual Memory& memory() { return host_memory(); }

  /// Runs the operation on a background thread, after those started before it. Destroying the
  /// handle waits for it.
  std::unique_ptr<Pending> start(const Operation& operation);

  /// Starts and finishes, on the calling thread. No other operation may be under way.
  Completion run(const Operation& operation);
  /// As `run`, for timing: the target is not watched, and only the status tells anything.
  Completion repeat(const Operation& operation, const Loop& loop);

  /// A communicator of the ranks that pass the same `colour`, in the order of their `key`s.
  /// Collective, and only where `Capabilities::splits`.
  virtual std::unique_ptr<Communicator> split(int colour, int key);

 protected:
  /// Gets only operations that are well formed and within the capabilities.
  virtual Completion execute(const Operation& operation) = 0;
  virtual Completion execute_in(const Loop& loop, const Operation& operation);

 private:
  class Queue;

  /// The answer to an operation that is beyond the capabilities. Throws std::invalid_argument if it
  /// is not well formed.
  std::optional<Completion> refusal(const Operation& operation) const;

  int rank_;
  int world_;
  std::unique_ptr<Queue> queue_;
};

/// An operation on one buffer, which holds every rank's share in a reduce-scatter or all-gather.
Operation in_place_operation(Collective collective, DType dtype, Bytes buffer, int rank, int world);

}  // namespace lockstep
