#pragma once

#include <deque>

#include "collectives/communicator.hpp"
#include "trainers/device.hpp"
#include "trainers/timeline.hpp"

namespace lockstep {

/// The target declined, failed, or broke a rule of its transport.
class CollectiveFailure : public std::runtime_error {
 public:
  CollectiveFailure(const std::string& what, bool is_unsupported)
      : std::runtime_error(what), unsupported(is_unsupported) {}
  bool unsupported;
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

  Communicator& communicator_;
  Device& device_;
  std::deque<std::pair<Operation, std::unique_ptr<Communicator::Pending>>> pending_;
};

/// A rank's part of a tensor whose length is a multiple of the world.
Tensor share_of(Tensor tensor, int rank, int world);

}  // namespace lockstep
