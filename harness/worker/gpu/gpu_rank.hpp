#pragma once

#include "collectives/backends/gpu/fused.hpp"
#include "collectives/backends/gpu/nccl.hpp"
#include "harness/worker/rank_server.hpp"

// What the workers for real and for simulated GPUs share.
namespace lockstep {

/// Loads a target on GPUs. Throws EnvironmentError if this machine cannot run it.
Description describe_gpu_target(const Target& target);

/// The GPU resources of one rank. Each is created when it is first needed.
class GpuRank {
 public:
  GpuRank(const Assignment& assignment, gpu::GpuRankContext::Rank identity,
          gpu::SharedLaunch& shared_launch)
      : assignment_(assignment), identity_(std::move(identity)), shared_launch_(shared_launch) {}

  RankResources resources();
  /// The stream on which the target works. It exists once the target has been asked for.
  gpu::Stream& stream() { return context_->stream; }

 private:
  Communicator& target();
  std::unique_ptr<Device> device();
  Transport* link();
  gpu::Nccl& nccl();
  std::unique_ptr<Communicator> connect(const Target& target);

  const Assignment& assignment_;
  gpu::GpuRankContext::Rank identity_;
  gpu::SharedLaunch& shared_launch_;
  std::optional<gpu::GpuRankContext> context_;
  std::unique_ptr<gpu::Nccl> nccl_;
  std::unique_ptr<Transport> link_;
  std::unique_ptr<Communicator> target_;
};

}  // namespace lockstep
