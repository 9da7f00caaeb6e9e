#pragma once

#include "collectives/core/activity.hpp"
#include "collectives/core/communicator.hpp"
#include "collectives/kernels/kernel.hpp"

namespace lockstep {

/// The shared memory that holds the staging buffers and flags of all ranks.
class SharedStages {
 public:
  /// If `path` is empty, the memory is shared among this process's threads. Otherwise it is shared
  /// among all processes that pass the same path, which must name a new file. Throws
  /// EnvironmentError on failure.
  SharedStages(int world, const std::string& path = "");
  SharedStages(const SharedStages&) = delete;
  SharedStages& operator=(const SharedStages&) = delete;
  ~SharedStages();

  int world() const { return world_; }
  std::byte* data() const { return mapping_.data(); }

 private:
  int world_;
  Bytes mapping_;
};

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
