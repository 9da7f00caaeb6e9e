#pragma once

#include <array>
#include <map>
#include <memory>
#include <unordered_map>

#include "collectives/backends/mpi/handles.hpp"
#include "collectives/backends/mpi/session.hpp"
#include "collectives/support/random.hpp"

// The layer stands between a user's function and MPI, through the PMPI interface. It always counts
// traffic and tracks requests. Under strict conditions it also takes every liberty that the
// standard gives a library. This file keeps its books; the wrap_*.cpp files are the MPI functions.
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
  int peer = Activity::any_peer;  ///< In the communicator that the request was made on.
  std::size_t bytes = 0;
  /// Maps that communicator's ranks to those of the all-reduce; null if they are the same.
  std::shared_ptr<const std::vector<int>> peers{};
  Bytes buffer{};                         ///< Empty unless contiguous and held to the strict rules.
  std::uint64_t digest = 0;               ///< Of `buffer`, which must not change in flight.
  std::unique_ptr<std::byte[]> shadow{};  ///< Where a receive lands until the user completes it.
  /// It is on a communicator of the function's own, and uses neither of the caller's buffers.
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

  /// Around each call of the user's function. Outside it the wrappers pass straight through.
  void begin(MPI_Comm comm, const Operation& operation);
  void end(Completion& completion);
  bool watching() const { return watching_; }
  /// A request that outlived its call may be completed when no call is being watched.
  bool follows_requests() const { return watching_ || !requests_.empty(); }
  /// Whether only the function can have messages on it.
  bool is_private(MPI_Comm comm) const {
    return comm != comm_ && comm != MPI_COMM_WORLD && comm != MPI_COMM_NULL;
  }
  bool strict() const { return watching_ && conditions_.strict; }
  /// Whether to make the least expected choice where MPI leaves one open.
  bool awkward() const { return watching_ && (conditions_.strict || conditions_.delays); }
  Random& random() { return random_; }

  /// Sleeps one time in so many, where the conditions ask for delays.
  void maybe_pause(std::uint64_t one_in = 32);
  /// Sleeps long enough for competing messages to arrive; false once the call has waited enough.
  bool dwell();

  /// Data moved in a way that the layer cannot count, such as a collective or a window.
  void lose_count() { counted_ = false; }
  /// Messages were sent or received that the layer did not see.
  void lose_ledger() { counted_ = balanced_ = false; }
  /// The sends of this call are all counted, but cannot be matched with its receives.
  void stop_matching() { balanced_ = false; }
  void forget(MPI_Comm comm) { translations_.erase(comm); }

  Request describe(const char* call, Activity::Direction direction, const Envelope& envelope);
  /// Counts a send, and under strict conditions checks its buffer against those in flight.
  void open(Request& request);
  /// Sends a receive to a shadow buffer and spoils the user's. Returns where it should land.
  void* divert(Request& request, void* buffer);
  /// Checks the buffer and delivers the data. The user may touch the buffer again.
  void release_buffer(Request& request);
  void close(Request& request, const MPI_Status& status);

  void track(MPI_Request handle, Request request);
  Request* tracked(MPI_Request handle);
  void completed(MPI_Request handle, const MPI_Status& status);
  /// The user knows that it is complete, but has kept the handle. No test may now say "not yet".
  void seen_complete(MPI_Request handle, const MPI_Status& status);
  /// For a request that the user gives up on with MPI_Request_free. Returns true if the layer has
  /// taken the handle over, so that it must not be freed.
  bool abandon(MPI_Request handle);
  /// Copies what has arrived for freed receives from their shadows to the user's buffers.
  void deliver_freed_receives();
  /// Persistent requests, as made by MPI_Send_init and its kin. They outlive calls.
  std::unordered_map<MPI_Request, std::pair<Activity::Direction, Envelope>> persistent;

  /// Tells the watchdog what the rank waits for. `request` may be null.
  void poll(const Request* request);
  /// Waits for a request that the user never sees.
  int finish(MPI_Request handle, Request& request, MPI_Status* status);
  /// Of the ranks whose message has arrived, one that the user is unlikely to expect;
  /// MPI_ANY_SOURCE if there is none.
  int awkward_source(int tag, MPI_Comm comm);

 private:
  void protocol_error(ProtocolError broken);
  /// Reports the requests that the function returned without, and keeps those that it may.
  void judge_unfinished_requests();
  std::shared_ptr<const std::vector<int>> translation(MPI_Comm comm);
  /// The rank in the all-reduce's communicator, or -1.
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
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ledger_;
  std::vector<ProtocolError> protocol_errors_;
  std::vector<int> wildcard_matches_;
  std::map<MPI_Comm, std::shared_ptr<const std::vector<int>>> translations_;
  /// A library may hand out one shared handle for all sends that complete at once.
  std::unordered_multimap<MPI_Request, Request> requests_;
  std::vector<std::pair<MPI_Request, Request>> freed_receives_;
  std::vector<std::unique_ptr<std::byte[]>> orphans_;  ///< Shadows that MPI may still write to.
};

/// MPI's functions are global, so the layer is too.
Layer& layer();

}  // namespace lockstep::mpi
