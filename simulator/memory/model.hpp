#pragma once

#include "simulator/memory/race_log.hpp"
#include "simulator/scheduler/random.hpp"
#include "simulator/values/conditions.hpp"

namespace lockstep::sim {

/// What all accesses of one machine have in common.
struct MemoryModel {
  explicit MemoryModel(Random& source) : random(source) {}

  bool drops(Assumption assumption) const { return conditions.dropped == assumption; }
  /// The number of threads in an agent.
  std::uint32_t agent_threads() const {
    return drops(Assumption::warps_stay_converged) ? 1 : warp_size;
  }

  /// Chooses how hostile memory is. Some races need most loads to be stale, and others few.
  void draw_hostility() {
    stale_chance = random.one_of({0.03, 0.5, 0.5, 0.9, 1.0});
    lag_chance = random.one_of({0.0, 0.02, 0.3, 0.9});
  }

  Random& random;
  Conditions conditions;
  double stale_chance = 0;  ///< That a load misses a write that it need not see.
  double lag_chance = 0;    ///< That a write which a store need not follow lands after that store.
  Operations operations;
  RaceLog races{operations};

  /// What the sequential fences have known so far.
  View fenced_in_system;
  std::array<View, max_gpus> fenced_on_gpu;
  std::array<FenceLog, max_gpus> fence_logs;

  // These only grow. The machine watches them to tell a busy run from one that is stuck.
  std::uint64_t changes = 0;  ///< Writes that changed memory.
  std::uint64_t signals = 0;  ///< Those of them that someone may be waiting for.
};

/// Ends the run. It is thrown from a step, and caught by the machine.
struct Failure {
  Incident incident;
};

}  // namespace lockstep::sim
