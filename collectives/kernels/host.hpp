#pragma once

#include "collectives/core/activity.hpp"
#include "collectives/core/communicator.hpp"
#include "collectives/kernels/kernel.hpp"

namespace lockstep {

/// The stages and flags of all ranks.
class SharedStages {
 public:
  /// For threads, if `path` is empty; or else for all processes that name this new file. Throws
  /// EnvironmentError.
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

struct Waiting {
  bool spins = false;    ///< Briefly, before it yields. Worth it only with a core for each rank.
  double seconds = 600;  ///< After which the call fails.
};

/// Runs a kernel as one block of one thread. `stages` and `activity` must outlive it.
std::unique_ptr<Communicator> connect_on_host(const Kernel& kernel, const SharedStages& stages,
                                              int rank, Activity& activity, Waiting waiting);

}  // namespace lockstep
