#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectives/causes/cause.hpp"
#include "collectives/core/call_style.hpp"
#include "collectives/core/capabilities.hpp"
#include "collectives/core/memory.hpp"
#include "collectives/core/pattern.hpp"
#include "collectives/core/traffic.hpp"
#include "collectives/support/stopwatch.hpp"

namespace lockstep {

/// Legal but unusual behaviour that a backend should show to the code under test.
struct Conditions {
  /// Asks for the least forgiving behaviour that the backend's standard allows.
  bool strict = false;
  /// Asks for pauses between transfers, and for wildcard receives to match in unlikely orders.
  bool delays = false;
  std::uint64_t seed = 0;  ///< Seeds the random choices of `strict` and `delays`.
  /// Asks the backend to guard the target's heap, and to report its pattern and its growth. That is
  /// too slow for every call of a long run.
  bool watch_closely = true;
};

/// The part that an operation plays in a CUDA graph. Only targets on a GPU stream look at it.
enum class GraphStep : std::uint8_t {
  none,     ///< The target is called in the ordinary way.
  capture,  ///< The target's work is captured in a new graph, which is then launched.
  replay    ///< That graph is launched again. The arguments must be the same as in its capture.
};

/// How to lay out an operation's buffers, for a backend that copies them to the memory of another
/// process before it calls the target.
struct Staging {
  bool at_back = false;          ///< Each buffer lies against the guard page after it.
  std::size_t input_offset = 0;  ///< The number of elements between the buffer and that page.
  std::size_t output_offset = 0;
  std::size_t stride = 1;
  std::size_t buckets = 1;
};

/// One rank's arguments for one collective. In place, the smaller buffer is this rank's chunk of
/// the larger one, as in NCCL. An in-place reduce-scatter may overwrite all of its input, and a
/// scatter only its output.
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
  /// On a GPU, this may hold an event of another stream that the operation must wait for.
  std::shared_ptr<void> ready{};
  GraphStep graph = GraphStep::none;
  /// On a GPU, the operation is only queued on the stream. `finish_queued` waits for it.
  bool only_queue = false;
  Staging staging{};
  /// A non-blocking MPI function gets the elements in this many calls, which are all started before
  /// the first is waited for.
  std::size_t in_flight = 1;
  /// Both buffers lie in memory from `allocate_registered`, at the same places on every rank.
  bool registered = false;
};

/// A rule of the transport, or of the heap, that the target broke.
struct ProtocolError {
  Cause cause;
  std::string message;
  bool needs_restart = false;  ///< Later calls on these ranks cannot be trusted.
  bool warning = false;        ///< What the target did is legal, but often a mistake.
  std::vector<std::string> notes{};
};

/// Something of which the target holds more after a call than before it.
struct Growth {
  std::string resource{};  ///< Such as "communicator", or "byte" for memory.
  std::uint64_t amount = 0;
  const void* made_at = nullptr;  ///< The target's call that made the newest of them.
};

/// What a target has shown of itself by running, and what further cases are therefore worth making.
struct Behaviour {
  bool asks_for_nodes = false;
  bool nonblocking = false;  ///< It has handed back a request, as MPI_Iallreduce does.
  bool heap_guarded = false;
  /// It has leaked so much that its process may soon run out, and should be replaced.
  bool worn_out = false;

  Behaviour& operator|=(const Behaviour& other) {
    asks_for_nodes |= other.asks_for_nodes;
    nonblocking |= other.nonblocking;
    heap_guarded |= other.heap_guarded;
    worn_out |= other.worn_out;
    return *this;
  }
};

struct Completion {
  /// `faulted` means that a GPU reported an illegal or misaligned address.
  enum class Status { done, unsupported, failed, timed_out, faulted };

  Status status = Status::done;
  /// What went wrong. If the status is `unsupported`, this names the declared limit that the call
  /// exceeds, or is empty if the target itself was asked and declined.
  std::string error{};
  /// The part of the error that is the same in every call that meets it, such as its code.
  std::string error_kind{};
  std::vector<ProtocolError> protocol_errors{};
  std::optional<Traffic> sent{};  ///< Empty when the backend cannot see all that was sent.
  /// What this rank should have sent, if only the target itself has the formula for that.
  std::optional<Flow> claimed{};
  /// For each peer, the number of messages sent to it and the number received from it. It is empty
  /// if the backend does not track them.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> message_counts{};
  /// The time that a loop took by the GPU's own clock, if it ran on a GPU.
  std::optional<double> seconds{};
  std::optional<Pattern> pattern{};
  std::vector<Growth> growth{};
  Behaviour behaviour{};

  bool broke() const { return status >= Status::failed; }
  /// Whether the target itself answered that it does not support the call.
  bool declined() const { return status == Status::unsupported && error.empty(); }
};

/// A timing loop, which repeats a call with as little work as possible in between.
struct Loop {
  std::size_t calls = 1;
  /// If this is set, it receives the time of each call. Reading the clock slows the shortest calls
  /// down.
  std::vector<double>* laps = nullptr;
  /// `calls` is a multiple of the group. A blocking style comes with one call or one group, and
  /// the caller times it. With graphs, the completion's `seconds` are those of one launch.
  CallStyle style{};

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

    /// These stopwatches were started when the operation began and when it ended. They are valid
    /// once `finish` has returned.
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
  /// Allocates memory of the kind that `memory` holds, which every rank can reach. All ranks must
  /// call it with the same size, and only if `Capabilities::shares_buffers` is set.
  virtual std::shared_ptr<std::byte[]> allocate_registered(std::size_t bytes);

  /// Runs the operation on a background thread, after those started before it. Destroying the
  /// handle waits for it.
  std::unique_ptr<Pending> start(const Operation& operation);

  /// Runs the operation to its end on the calling thread. No other operation may be under way.
  Completion run(const Operation& operation);
  /// Waits for all work on the target's stream, if it has one.
  virtual Completion finish_queued() { return {}; }
  /// Runs the operation in a loop, for timing. The backend does not watch the target meanwhile, so
  /// the result reports no traffic and no protocol errors.
  Completion repeat(const Operation& operation, const Loop& loop);

  /// Returns a communicator of the ranks that pass the same `colour`, ordered by their `key`s. All
  /// ranks must call it, and only if `Capabilities::splits` is set.
  virtual std::unique_ptr<Communicator> split(int colour, int key);

 protected:
  /// This is called only with operations that are well formed and within the capabilities.
  virtual Completion execute(const Operation& operation) = 0;
  virtual Completion execute_in(const Loop& loop, const Operation& operation);

 private:
  class Queue;

  /// Returns an `unsupported` result if the operation is beyond the capabilities. Throws
  /// std::invalid_argument if it is not well formed.
  std::optional<Completion> check_supported(const Operation& operation) const;

  int rank_;
  int world_;
  std::unique_ptr<Queue> queue_;
};

/// Makes an in-place operation. `buffer` is the larger of the input and the output, so it
/// holds a chunk for each rank if either of them does.
Operation in_place_operation(Collective collective, DType dtype, Bytes buffer, int rank, int world);

}  // namespace lockstep
