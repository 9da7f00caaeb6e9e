#pragma once

#include <deque>
#include <functional>
#include <set>

#include "collectives/core/communicator.hpp"
#include "trainers/devices/device.hpp"
#include "trainers/parallel/timeline.hpp"

namespace lockstep {

/// Thrown when the target declines a collective, fails it, or breaks a rule of its transport.
class CollectiveFailure : public std::runtime_error {
 public:
  /// `call` describes the collective, such as "all_reduce of 12 elements in f32".
  CollectiveFailure(const std::string& call, Completion answer, bool was_done_before)
      : std::runtime_error(call), completion(std::move(answer)), done_before(was_done_before) {}

  Completion completion;
  bool done_before;  ///< Whether the target has completed this collective in this type before.
};

/// How much one rank has communicated through the target.
struct Volume {
  std::uint64_t collectives = 0;
  /// The target measures these two. They are empty if it cannot.
  std::optional<std::uint64_t> sent_bytes = 0;
  std::optional<std::uint64_t> sent_elements = 0;
};

/// Takes this rank's bytes and returns all ranks' in rank order, without using the target.
using SideChannel = std::function<std::string(std::string)>;

/// Runs a replica's collectives on a Communicator. They work in place on tensors, and are finished
/// in the order in which they were started. A collective that the target lacks is built from
/// all-reduce.
class ReplicaComm {
 public:
  ReplicaComm(Communicator& communicator, Device& device)
      : communicator_(communicator), device_(device) {}

  int rank() const { return communicator_.rank(); }
  int world() const { return communicator_.world(); }

  /// For a target that compresses its sums. From now on it is given only the reductions that
  /// `start` begins, and the collectives of its own that do not reduce. The rest use the channel,
  /// and are not counted as sent.
  void bypass_compression(SideChannel channel) { side_channel_ = std::move(channel); }

  /// Starts a collective. Reductions are sums, and a broadcast's root is rank 0.
  void start(Collective collective, Tensor tensor);
  void finish_all();
  void run(Collective collective, Tensor tensor);
  /// Sums `values` over all ranks. Its traffic is counted as `bookkeeping`, not as `payload`.
  std::vector<double> sum(DType dtype, const std::vector<double>& values);

  /// These cover the time since `reset`. `payload` counts gradients and parameters, `bookkeeping`
  /// counts the calls of `sum`, and `waiting_seconds` is the time spent waiting for both.
  Volume payload;
  Volume bookkeeping;
  double waiting_seconds = 0;
  Timeline timeline;
  void reset();

 private:
  Operation prepare(Collective collective, Tensor tensor);
  void run(Collective collective, Tensor tensor, Volume& volume);
  void account(const Operation& operation, Completion completion, Volume& volume);
  /// Returns all ranks' values in rank order, by way of the side channel.
  std::vector<double> gather_aside(const std::vector<double>& mine);
  void run_aside(Collective collective, Tensor tensor);

  Communicator& communicator_;
  Device& device_;
  SideChannel side_channel_;
  std::set<std::pair<Collective, DType>> done_;
  std::deque<std::pair<Operation, std::unique_ptr<Communicator::Pending>>> pending_;
};

/// Returns a rank's part of a tensor whose length is a multiple of the world size.
Tensor share_of(Tensor tensor, int rank, int world);

}  // namespace lockstep
