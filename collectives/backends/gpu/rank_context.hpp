#pragma once

#include "collectives/backends/gpu/runtime.hpp"
#include "collectives/backends/plugin/plugin.hpp"
#include "collectives/core/activity.hpp"

namespace lockstep::gpu {

/// How long a library may take to find its peers and connect.
constexpr double seconds_to_set_up = 180;

/// One rank's place on a GPU.
class GpuRankContext {
 public:
  struct Rank {
    int rank;
    int world;
    Activity& activity;
    BootstrapGather gather;
    double timeout;
  };

  /// Collective. The ranks of a host take its GPUs in turn; if `together`, all take the first.
  GpuRankContext(Rank own, bool together);

  /// Every rank's value, in rank order.
  template <class Value>
  std::vector<Value> gather(const Value& mine) const {
    const std::string bytes = who.gather({reinterpret_cast<const char*>(&mine), sizeof mine});
    std::vector<Value> all(static_cast<std::size_t>(who.world));
    bytes.copy(reinterpret_cast<char*>(all.data()), all.size() * sizeof mine);
    return all;
  }

  /// For so many calls of that size, at a rate slow enough for any machine.
  double limits(std::size_t bytes, std::size_t calls = 1) const;

  const Rank who;
  bool one_host = true;
  bool shares_gpu = false;  ///< Any two ranks do.
  Stream stream;

 private:
  int choose_device();
};

}  // namespace lockstep::gpu
