#pragma once

#include <deque>

#include "simulator/memory/address_space.hpp"
#include "simulator/warps/hardware.hpp"

namespace lockstep::sim {

class Grid;
class Warp;
struct Cluster;

/// One of a block's sixteen barriers.
struct Barrier {
  std::uint32_t arrived = 0;   ///< The number of warps, those that went on included.
  std::uint32_t expected = 0;  ///< The number of warps, or 0 for all that have not exited.
  std::uint32_t waiting = 0;   ///< A bit for each warp that waits.
  std::uint32_t voters = 0;
  std::uint32_t votes = 0;
  Knowledge from_those_gone{};
};

struct Block {
  Block(Cluster& parent, std::uint32_t block_number);
  ~Block();

  /// Returns the block's shared memory, which is made when it is first needed.
  Allocation& shared_memory();
  void warp_exited(Warp& warp);
  void allow_dependents();

  Cluster& cluster;
  Grid& grid;
  const std::uint32_t number;
  std::vector<std::unique_ptr<Warp>> warps;
  std::uint32_t living_warps = 0;
  std::uint32_t clock = 0;  ///< Counts the block's accesses.
  std::map<std::uint32_t, Barrier> barriers;
  Past of_exited_warps;
  View fenced;

 private:
  std::unique_ptr<Allocation> shared_;
  bool allows_dependents_ = false;
};

/// Blocks that start together. Without a cluster launch, each block is a cluster.
struct Cluster {
  Grid& grid;
  std::vector<std::unique_ptr<Block>> blocks{};
  std::uint32_t living_warps = 0;
  View fenced{};
  std::size_t signalling_copies = 0;  ///< Bulk copies that will signal an mbarrier.

  // The cluster's barrier.
  std::uint32_t phase = 0;
  std::uint32_t arrived = 0;  ///< Living warps that have arrived in this phase.
  Past of_arrivals{};
  Past of_finished_phases{};
};

/// A kernel that has started.
class Grid {
 public:
  /// A whole multiprocessor, in units that any number of blocks on it divides nearly evenly.
  static constexpr std::uint64_t multiprocessor = 1 << 20;

  /// What the machine has worked out for a launch.
  struct Setting {
    const Program& program;
    const Launch& launch;
    const AddressSpace& addresses;
    OperationId operation = 0;
    int gpu = 0;
    double slowness = 1;
    Past past{};
    std::vector<Address> variables{};  ///< For each of `Program::variables`.
    Address workspace = 0;             ///< For the barrier of a cooperative launch.
    /// Whether the work before it on its stream has yet to finish.
    bool is_early = false;
  };

  Grid(Hardware& machine, Setting given);

  /// Frees the clusters that have finished, and starts as many more as the GPU has room for.
  void admit_blocks();
  bool is_done() const { return clusters_started_ == cluster_count_ && clusters.empty(); }
  bool allows_dependents() const { return blocks_allowing_ == setting.launch.grid.size(); }
  std::uint64_t blocks_not_started() const;
  /// The work before it has finished, so `griddepcontrol.wait` can return.
  void prerequisite_finished(const Past& outcome);
  /// Once it is done, returns all that came before its end.
  Past outcome();

  template <class Visit>
  void for_each_warp(Visit visit) const {
    for (const auto& [number, cluster] : clusters) {
      for (const auto& block : cluster->blocks) {
        for (const auto& warp : block->warps) visit(*warp);
      }
    }
  }

  Hardware& hardware;
  Setting setting;
  Past of_prerequisite;
  std::map<std::uint64_t, std::unique_ptr<Cluster>> clusters;  ///< Those that are resident.

 private:
  friend struct Block;

  void start_cluster();

  std::uint64_t cluster_count_;
  std::uint64_t cluster_size_;  ///< The part of a GPU that one cluster takes up.
  std::uint64_t clusters_started_ = 0;
  std::uint64_t blocks_allowing_ = 0;
  std::vector<std::uint64_t> finished_clusters_;
  Allocation::Regions shared_regions_;
  ViewSum ordered_;
  ViewSum chained_;
};

}  // namespace lockstep::sim
