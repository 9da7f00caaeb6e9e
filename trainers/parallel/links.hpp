#pragma once

#include <deque>
#include <set>

#include "collectives/core/communicator.hpp"
#include "trainers/devices/device.hpp"
#include "trainers/parallel/timeline.hpp"

namespace lockstep {

/// The target declined, failed, or broke a rule of its transport.
class CollectiveFailure : public std::runtime_error {
 public:
  /// `call` is such as "all_reduce of 12 elements in f32".
  CollectiveFailure(const std::string& call, Completion answer, bool was_done_before)
      : std::runtime_error(call), completion(std::move(answer)), done_before(was_done_before) {}

  Completion completion;
  bool done_before;  ///< The target has done this collective in this type.
};

/// What a rank put through the target.
struct Volume {
  std::uint64_t collectives = 0;
  /// Measured by the target; empty if it cannot tell.
  std::optional<std::uint64_t> sent_bytes = 0;
  std::optional<std::uint64_t> sent_elements = 0;
};

/// A replica's use of a Communicator: in-place collectives on tensors, finished in the order they
/// were started. Where a target has only all-reduce, the others are built from it.
class Links {
 public:
  Links(Communicator& communicator, Device& device)
      : communicator_(communicator), device_(device) {}

  int rank() const { return communicator_.rank(); }
  int world() const { return communicator_.world(); }

  /// Sums, for the collectives that reduce. A broadcast comes from rank 0.
  void start(Collective collective, Tensor tensor);
  void finish_all();
  void run(Collective collective, Tensor tensor);
  /// The sums over all ranks. This is bookkeeping, and is counted apart.
  std::vector<double> sum(DType dtype, const std::vector<double>& values);

  /// Since `reset`: gradients and parameters, bookkeeping, and the time spent waiting for both.
  Volume payload;
  Volume bookkeeping;
  double waiting_seconds = 0;
  Timeline timeline;
  void reset();

 private:
  Operation prepare(Collective collective, Tensor tensor);
  void run(Collective collective, Tensor tensor, Volume& volume);
  void account(const Operation& operation, Completion completion, Volume& volume);

  Communicator& communicator_;
  Device& device_;
  std::set<std::pair<Collective, DType>> done_;
  std::deque<std::pair<Operation, std::unique_ptr<Communicator::Pending>>> pending_;
};

/// A rank's part of a tensor whose length is a multiple of the world.
Tensor share_of(Tensor tensor, int rank, int world);

}  // namespace lockstep
