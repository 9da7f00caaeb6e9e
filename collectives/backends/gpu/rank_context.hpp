#pragma once

#include "collectives/backends/gpu/runtime.hpp"
#include "collectives/backends/plugin/plugin.hpp"
#include "collectives/core/activity.hpp"

namespace lockstep::gpu {

/// How long a library may take to find its peers and connect.
constexpr double seconds_to_set_up = 180;

/// One rank's GPU and stream, and its means of reaching the other ranks.
class GpuRankContext {
 public:
  struct Rank {
    int rank;
    int world;
    Activity& activity;
    BootstrapGather gather;
    double timeout;
    bool simulated = false;
    /// Describes the last call of CUDA that failed, and forgets it. Only a simulator can tell.
    std::function<std::string()> take_failed_call = [] { return std::string(); };
  };

  /// All ranks must construct their contexts together. The ranks of a host are dealt round its
  /// GPUs, unless `together` is set, which puts them all on the first.
  GpuRankContext(Rank own, bool together);

  /// Returns every rank's value, in rank order. All ranks must call it.
  template <class Value>
  std::vector<Value> gather(const Value& mine) const {
    const std::string bytes = who.gather({reinterpret_cast<const char*>(&mine), sizeof mine});
    std::vector<Value> all(static_cast<std::size_t>(who.world));
    bytes.copy(reinterpret_cast<char*>(all.data()), all.size() * sizeof mine);
    return all;
  }

  /// Returns the seconds to allow for `calls` calls of this size. The rate that it assumes is slow
  /// enough for any machine.
  double time_limit(std::size_t bytes, std::size_t calls = 1) const;

  const Rank who;
  int host_ranks = who.world;  ///< The number of ranks on this rank's host.
  bool one_host = true;
  bool shares_gpu = false;  ///< Whether any two ranks use the same GPU.
  Stream stream;

 private:
  int choose_device();
};

}  // namespace lockstep::gpu
