#pragma once

#include "simulator/warps/grid.hpp"

namespace lockstep::sim {

/// When nothing is left to run, makes sure that the lanes that seem to wait really do.
class Prodder {
 public:
  explicit Prodder(Hardware& hardware) : hardware_(hardware) {}

  /// Queues some warps to try again, or returns false if the machine is stuck.
  bool prod(const std::vector<Grid*>& grids);
  /// Hosts may have written to pinned memory, so every poll is worth one more look.
  void hosts_have_run() { has_looked_ = false; }

 private:
  bool wake_some_for_long(const std::vector<Grid*>& grids);

  Hardware& hardware_;
  std::uint64_t progress_ = 0;
  bool has_looked_ = false;
  std::uint32_t patience_ = 0;
  std::uint64_t work_limit_ = 0;
};

/// Says who waits for what. `is_spinning` says that warps still run, but get nowhere.
Incident deadlock_among(const std::vector<Grid*>& grids, bool is_spinning);

}  // namespace lockstep::sim
