#pragma once

#include "collectives/core/activity.hpp"
#include "collectives/core/communicator.hpp"
#include "collectives/kernels/shared_stages.hpp"

namespace lockstep {

/// How a rank waits for a peer's flag.
struct Waiting {
  /// Whether to spin briefly before yielding, which pays only if each rank has a core.
  bool spins = false;
  double seconds = 600;  ///< The call fails if a wait takes longer than this.
};

/// Returns a communicator that runs `kernel` as one block of one thread. `stages` and `activity`
/// must outlive it.
std::unique_ptr<Communicator> connect_on_host(const Kernel& kernel, const SharedStages& stages,
                                              int rank, Activity& activity, Waiting waiting);

}  // namespace lockstep
