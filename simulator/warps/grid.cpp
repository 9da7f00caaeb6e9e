#include "simulator/warps/grid.hpp"

#include <algorithm>

#include "simulator/warps/warp.hpp"

namespace lockstep::sim {
namespace {

std::uint64_t warps_in(const Launch& launch) {
  return (launch.block.size() + warp_size - 1) / warp_size;
}

/// Registers would lower this on a real GPU, but PTX does not say how many a kernel needs.
std::uint64_t blocks_on_a_multiprocessor(const Program& program, const Launch& launch) {
  const std::size_t shared = program.info.static_shared_bytes + launch.dynamic_shared_bytes;
  return std::clamp<std::uint64_t>(
      std::min(threads_per_multiprocessor / (warps_in(launch) * warp_size),
               shared_bytes_per_multiprocessor / std::max<std::size_t>(shared, 1)),
      1, blocks_per_multiprocessor);
}

}  // namespace

Block::Block(Cluster& parent, std::uint32_t block_number)
    : cluster(parent), grid(parent.grid), number(block_number) {
  Scheduler& scheduler = grid.hardware.scheduler;
  const double slowness = grid.setting.slowness * scheduler.draw_slowness(Scheduler::Level::block);
  for (; living_warps < warps_in(grid.setting.launch); ++living_warps) {
    Warp& warp = *warps.emplace_back(std::make_unique<Warp>(*this, living_warps));
    warp.slowness = slowness * scheduler.draw_slowness(Scheduler::Level::warp);
    scheduler.queue(warp);
  }
  cluster.living_warps += living_warps;
}

Block::~Block() = default;

Allocation& Block::shared_memory() {
  if (!shared_) {
    shared_ = std::make_unique<Allocation>(grid.setting.gpu, grid.shared_regions_,
                                           grid.hardware.scheduler.random().bits(),
                                           grid.hardware.footprint);
    shared_->is_shared_memory = true;
  }
  return *shared_;
}

void Block::allow_dependents() {
  if (std::exchange(allows_dependents_, true)) return;
  ++grid.blocks_allowing_;
  if (grid.allows_dependents()) grid.hardware.streams_can_advance = true;
}

void Block::warp_exited(Warp& warp) {
  ++grid.hardware.endings;
  for (const Agent& agent : warp.agents) of_exited_warps.join(agent);
  --living_warps;
  --cluster.living_warps;
  leave_barriers(warp);
  if (living_warps > 0) return;
  allow_dependents();
  grid.ordered_.add(of_exited_warps.ordered);
  grid.chained_.add(of_exited_warps.chained);
  if (cluster.living_warps > 0) return;
  grid.finished_clusters_.push_back(number / cluster.blocks.size());
  grid.hardware.streams_can_advance = true;
}

Grid::Grid(Hardware& machine, Setting given)
    : hardware(machine),
      setting(std::move(given)),
      cluster_count_(setting.launch.grid.size() / setting.launch.cluster.size()),
      cluster_size_(multiprocessor / blocks_on_a_multiprocessor(setting.program, setting.launch) *
                    setting.launch.cluster.size()) {
  std::vector<Region> regions = setting.program.shared;
  if (setting.launch.dynamic_shared_bytes > 0 || regions.empty()) {
    regions.insert(regions.begin(), {"the dynamic shared memory", dynamic_shared_start,
                                     setting.launch.dynamic_shared_bytes});
  }
  shared_regions_ = std::make_shared<std::vector<Region>>(std::move(regions));
}

void Grid::admit_blocks() {
  std::uint64_t& occupied = hardware.occupied.at(static_cast<std::size_t>(setting.gpu));
  for (const std::uint64_t number : std::exchange(finished_clusters_, {})) {
    clusters.erase(number);
    occupied -= cluster_size_;
    hardware.streams_can_advance = true;
  }
  // Blocks start in order, as they do on real GPUs. Kernels that pair each block with the same
  // block of another GPU depend on that.
  while (clusters_started_ < cluster_count_ &&
         occupied + cluster_size_ <= resident_multiprocessors * multiprocessor) {
    occupied += cluster_size_;
    start_cluster();
  }
}

void Grid::start_cluster() {
  auto& cluster = clusters[clusters_started_] = std::make_unique<Cluster>(Cluster{*this});
  const std::uint64_t blocks = setting.launch.cluster.size();
  for (std::uint64_t rank = 0; rank < blocks; ++rank) {
    cluster->blocks.push_back(std::make_unique<Block>(
        *cluster, static_cast<std::uint32_t>(clusters_started_ * blocks + rank)));
  }
  ++clusters_started_;
}

std::uint64_t Grid::blocks_not_started() const {
  return (cluster_count_ - clusters_started_) * setting.launch.cluster.size();
}

void Grid::prerequisite_finished(const Past& outcome) {
  setting.is_early = false;
  of_prerequisite = outcome;
  for_each_warp([&](Warp& warp) {
    if (warp.lanes_in(Wait::prerequisite) == 0) return;
    warp.learn(outcome);
    warp.release(Wait::prerequisite);
  });
}

Past Grid::outcome() {
  View end;
  const Operations& operations = hardware.memory.operations;
  const StreamId stream = operations[setting.operation].stream;
  end.add(Entry::of_stream(stream, setting.operation));
  for (const View& view : {end, of_prerequisite.ordered}) ordered_.add(view);
  for (const View& view : {end, of_prerequisite.chained}) chained_.add(view);
  const Series series{Series::Kind::stream, stream, setting.operation};
  return {ordered_.total(operations, series), chained_.total(operations, series)};
}

}  // namespace lockstep::sim
