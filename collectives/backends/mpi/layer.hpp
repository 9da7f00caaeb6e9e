#pragma once

#include <array>
#include <map>
#include <memory>
#include <unordered_map>

#include "collectives/backends/mpi/handles.hpp"
#include "collectives/backends/mpi/session.hpp"
#include "collectives/support/random.hpp"

// The layer intercepts the MPI calls of a user's function, through the PMPI interface. It always
// counts traffic and tracks requests. In strict mode it also does everything unhelpful that the
// standard allows a library to do. This file holds its state, and the wrap_*.cpp files define the
// MPI functions.
namespace lockstep::mpi {

/// The arguments of a send or a receive.
struct Envelope {
  const void* buffer;
  int count;
  MPI_Datatype type;
  int peer;
  int tag;
  MPI_Comm comm;
};

/// What the layer knows of one request.
struct Request {
  const char* call = "";
  Activity::Direction direction = Activity::Direction::none;
  int peer = Activity::any_peer;  ///< The peer's rank in the request's communicator.
  std::size_t bytes = 0;
  /// Maps that communicator's ranks to those of the all-reduce; null if they are the same.
  std::shared_ptr<const std::vector<int>> peers{};
  /// The user's buffer. It is empty unless it is contiguous and strict mode is checking it.
  Bytes buffer{};
  /// A hash of `buffer`, which must not change while the request is in flight.
  std::uint64_t digest = 0;
  std::unique_ptr<std::byte[]> shadow{};  ///< Where a receive lands until the user completes it.
  /// Whether the request may stay open after the function returns. It may if it is on the
  /// function's own communicator and uses neither of the caller's buffers.
  bool may_outlive_call = false;
  bool outlived_call = false;
  bool closed = false;  ///< The user has seen it complete, though its handle may still be there.
  bool cancelled = false;
  bool tested = false;
};

class Layer {
 public:
  void attach(Activity& activity, GiveUp give_up);
  Activity& activity() { return *activity_; }
  void give_up(const std::string& reason, const std::string& kind) { give_up_(reason, kind); }

  /// `begin` and `end` surround each call of the user's function. Outside such a call, the wrappers
  /// go straight to MPI.
  void begin(MPI_Comm comm, const Conditions& conditions, ConstBytes input, ConstBytes output);
  void end(Completion& completion);
  bool watching() const { return watching_; }
  /// Whether completions must be tracked. That is so between calls too, if a request has outlived
  /// its call.
  bool follows_requests() const { return watching_ || !requests_.empty(); }
  /// Whether the function made this communicator itself, so that no other code has messages on it.
  bool is_private(MPI_Comm comm) const {
    return comm != comm_ && comm != MPI_COMM_WORLD && comm != MPI_COMM_NULL;
  }
  bool strict() const { return watching_ && conditions_.strict; }
  /// Whether to make the least expected choice where MPI leaves one open.
  bool adversarial() const { return watching_ && (conditions_.strict || conditions_.delays); }
  Random& random() { return random_; }

  /// Sleeps briefly with a probability of 1 / `one_in`, if the conditions ask for delays.
  void maybe_pause(std::uint64_t one_in = 32);
  /// Sleeps long enough for competing messages to arrive. Returns false, without sleeping, once
  /// this call has used up its sleeps.
  bool wait_for_competing_messages();

  /// Records that data moved in a way that the layer cannot count, such as a collective or a
  /// window.
  void mark_uncounted_traffic() { counted_ = false; }
  /// Records that messages were sent or received that the layer did not see.
  void mark_unseen_messages() { counted_ = balanced_ = false; }
  /// Records that this call's sends are all counted, but cannot be matched with its receives.
  void stop_matching() { balanced_ = false; }
  /// Adds one use of an MPI function to the call's pattern. `function` must be a string literal.
  void note_use(const char* function, int peer = Activity::any_peer) {
    if (watching_ && conditions_.watch_closely) ++uses_[{function, peer}];
  }
  void forget(MPI_Comm comm) { translations_.erase(comm); }

  Request describe(const char* call, Activity::Direction direction, const Envelope& envelope);
  /// Counts a send, and under strict conditions checks its buffer against those in flight.
  void open(Request& request);
  /// Redirects a receive to a shadow buffer, and overwrites the user's buffer with garbage. Returns
  /// the address to pass to MPI.
  void* redirect_to_shadow(Request& request, void* buffer);
  /// Checks that the buffer has not changed, and copies a receive's data into it. After this the
  /// user may touch the buffer again.
  void release_buffer(Request& request);
  void close(Request& request, const MPI_Status& status);

  void track(MPI_Request handle, Request request);
  Request* tracked(MPI_Request handle);
  void completed(MPI_Request handle, const MPI_Status& status);
  /// Records that the user has seen the request complete but has kept its handle. From now on, no
  /// test may report it as incomplete.
  void seen_complete(MPI_Request handle, const MPI_Status& status);
  /// Handles MPI_Request_free. Returns true if the layer has taken the handle over, in which case
  /// the caller must not free it.
  bool abandon(MPI_Request handle);
  /// Copies what has arrived for freed receives from their shadows to the user's buffers.
  void deliver_freed_receives();
  /// The persistent requests, from MPI_Send_init and similar functions. They outlive calls.
  std::unordered_map<MPI_Request, std::pair<Activity::Direction, Envelope>> persistent;

  /// Tells the watchdog what the rank waits for. `request` may be null.
  void poll(const Request* request);
  /// Waits for a request that the user never sees.
  int finish(MPI_Request handle, Request& request, MPI_Status* status);
  /// Chooses the source for a wildcard receive. Among the ranks whose message has arrived, it picks
  /// one that the user is unlikely to expect. Returns MPI_ANY_SOURCE if no message has arrived.
  int unlikely_source(int tag, MPI_Comm comm);

 private:
  void protocol_error(ProtocolError broken);
  /// Reports the requests that the function left unfinished, and keeps tracking those that may
  /// outlive the call.
  void judge_unfinished_requests();
  std::shared_ptr<const std::vector<int>> translation(MPI_Comm comm);
  /// Returns the peer's rank in the all-reduce's communicator, or -1 if it is not a member.
  static int rank_of(const Request& request, int peer);

  Activity* activity_ = nullptr;
  GiveUp give_up_;
  bool watching_ = false;
  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  Conditions conditions_;
  std::array<ConstBytes, 2> callers_buffers_;
  Random random_{0};
  int sleeps_left_ = 0;
  bool counted_ = true;
  bool balanced_ = true;
  Traffic sent_;
  std::map<std::pair<std::string_view, int>, std::uint64_t> uses_;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ledger_;
  std::vector<ProtocolError> protocol_errors_;
  std::vector<int> wildcard_matches_;
  std::map<MPI_Comm, std::shared_ptr<const std::vector<int>>> translations_;
  /// This is a multimap because a library may give one handle to all sends that complete at once.
  std::unordered_multimap<MPI_Request, Request> requests_;
  std::vector<std::pair<MPI_Request, Request>> freed_receives_;
  /// The shadow buffers of leaked receives. They are kept because MPI may still write to them.
  std::vector<std::unique_ptr<std::byte[]>> leaked_shadows_;
};

/// MPI's functions are global, so the layer is too.
Layer& layer();

}  // namespace lockstep::mpi
