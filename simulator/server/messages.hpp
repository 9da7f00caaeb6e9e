#pragma once

#include <optional>
#include <string_view>

#include "simulator/values/conditions.hpp"
#include "simulator/values/kernel_info.hpp"
#include "simulator/values/limits.hpp"
#include "simulator/values/report.hpp"

// What a rank's runtime and the server say to each other. A rank names its own streams and events,
// and counts its own tickets, so that queueing work needs no answer.
namespace lockstep::sim {

using EventId = std::int64_t;

/// Makes a rank's own number for a stream or an event into one that no other rank uses.
template <class Id>
constexpr Id unique_id(HostId host, Id own) {
  return own * max_gpus + host;
}
constexpr HostId owner_of(StreamId stream) { return stream % max_gpus; }

/// A rank's first message.
struct Hello {
  HostId host = 0;
  int process = 0;
  /// The descriptor, in that process, of the file that holds its pinned memory. Each byte's offset
  /// in the file is its address.
  int pinned_file = -1;
  int bystanders = 0;  ///< How many of its threads will never give the GPUs anything to do.
};

// Orders have no answer. They take effect when all ranks are still, in the order of the ranks.

struct CreateStream {
  StreamId stream = 0;
  int gpu = 0;
};

/// A copy whose destination is a null pointer is kept for `Wait::fetch`.
struct Enqueue {
  StreamId stream = 0;
  Work work{};
  std::vector<Ticket> after{};
};

struct MapPinned {
  Address start = 0;
  std::size_t bytes = 0;
};

struct Unmap {
  Address start = 0;
  std::vector<Ticket> after{};
};

struct AllowPeer {
  int from_gpu = 0;
  int to_gpu = 0;
  bool allowed = false;
};

struct Confine {
  Address start = 0;
  std::size_t bytes = 0;
  std::string name{};
};

struct Resume {
  Ticket pause{};
};

/// Notes where an event was recorded. With no ticket, it forgets the event.
struct NoteEvent {
  EventId event = 0;
  std::optional<Ticket> ticket{};
};

using Order =
    std::variant<CreateStream, Enqueue, MapPinned, Unmap, AllowPeer, Confine, Resume, NoteEvent>;

// Results.

struct Range {
  Address start = 0;  ///< It is 0 if there is no such memory.
  std::size_t bytes = 0;
  int gpu = 0;
};

struct LoadedKernel {
  KernelId id = 0;
  KernelInfo info{};
};

struct EventState {
  std::optional<Ticket> ticket{};
  std::optional<std::uint64_t> nanoseconds{};  ///< When it happened, if it has.
};

struct Outcome {
  bool finished = false;  ///< The awaited work has finished, or after a meeting, all work.
  std::string bytes{};    ///< What was fetched or gathered.
  Report report{};
};

// Questions are answered at once, since nothing that other ranks do can change their answers.

struct Allocate {
  using Result = Range;
  int gpu = 0;
  std::size_t bytes = 0;
};

struct OpenMemory {
  using Result = Range;
  HostId owner = 0;
  Address start = 0;
};

struct LoadModule {
  using Result = ModuleId;
  std::string ptx{};
};

struct LoadKernel {
  using Result = LoadedKernel;
  ModuleId module = 0;
  std::string name{};
};

struct FindVariable {
  using Result = Range;
  ModuleId module = 0;
  int gpu = 0;
  std::string name{};
};

using Question = std::variant<Allocate, OpenMemory, LoadModule, LoadKernel, FindVariable>;

// A thread that has sent one of these is blocked. It is answered only when all ranks are still.

struct Wait {
  using Result = Outcome;
  enum class Until : std::uint8_t { finished, slice_ends, now };
  std::string call{};  ///< The function that the thread is in.
  std::vector<Ticket> tickets{};
  Until until = Until::finished;
  std::vector<Ticket> fetch{};  ///< Copies whose bytes come with the answer.
};

struct Meet {
  using Result = Outcome;
  enum class Purpose : std::uint8_t { gather, restart, finish };
  Purpose purpose = Purpose::gather;
  std::string bytes{};
  Conditions conditions{};
};

struct ReadEvent {
  using Result = EventState;
  EventId event = 0;
};

struct Locate {
  using Result = Range;
  Address address = 0;
};

using Blocking = std::variant<Wait, Meet, ReadEvent, Locate>;

struct Request {
  std::uint64_t number = 0;  ///< Its answer carries the same one.
  std::variant<Hello, Order, Question, Blocking> body{};
};

/// Why a request has no result.
struct Setback {
  Incident incident{};
  bool is_final = false;  ///< The machine has stopped for good.
  Report report{};        ///< If so, what it had found until then.
};

struct Answer {
  std::uint64_t number = 0;
  std::variant<Setback, Range, ModuleId, LoadedKernel, EventState, Outcome> result{};
};

struct PauseBegun {
  Ticket pause{};
};

struct StillBusy {};

using Reply = std::variant<Answer, PauseBegun, StillBusy>;

std::string encode(const Request& request);
std::string encode(const Reply& reply);
Request decode_request(std::string_view bytes);
Reply decode_reply(std::string_view bytes);

}  // namespace lockstep::sim
