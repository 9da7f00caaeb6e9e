#include "collectives/backends/gpu/fused.hpp"

#include <array>
#include <cstring>

#include <fmt/core.h>

#include "collectives/kernels/bodies.hpp"

namespace lockstep::gpu {
namespace {

static_assert(cuda_geometry.blocks == max_fused_blocks &&
                  cuda_geometry.stage_bytes == fused_stage_bytes &&
                  cuda_geometry.lane_bytes == fused_lane_bytes,
              "the prover must record the geometry that runs");

/// The one-shot kernel is chosen if a rank reads at most this much from all its peers together. The
/// value has not been tuned on a GPU.
constexpr std::size_t max_one_shot_bytes = 1 << 20;

class FusedCommunicator : public StreamCommunicator {
 public:
  FusedCommunicator(Kernel kernel, GpuRankContext& context)
      : StreamCommunicator(context, fused_capabilities()),
        kernel_(std::move(kernel)),
        area_(context.stream.allocate(sizeof(FusedArea))) {
    context.stream.fill({area_.get(), offsetof(FusedArea, stages)}, std::array{std::byte{0}});
    context.stream.finish();
  }

 protected:
  FusedArea* area() const { return reinterpret_cast<FusedArea*>(area_.get()); }

  /// Every block must be resident at once, since it waits for its peers' blocks.
  static int blocks_for(int ranks) {
    return std::clamp(attribute(cudaDevAttrMultiProcessorCount) / ranks, 1, max_fused_blocks);
  }

  void set_call(const Operation& operation, FusedLaunch& arguments) const {
    const bool small =
        operation.output.size() * static_cast<std::size_t>(world() - 1) <= max_one_shot_bytes;
    arguments.dtype = operation.type.dtype;
    arguments.op = operation.op;
    arguments.two_shot = (small ? kernel_.for_small : kernel_.for_large) ==
                         Kernel::Body{kernel::two_shot<kernel::Block>};
    arguments.count = operation.count;
    arguments.world = world();
    arguments.timeout_nanoseconds =
        static_cast<std::uint64_t>(1e9 * context_.time_limit(operation.output.size()));
  }

  void set_buffers(const Operation& operation, FusedLaunch& arguments) const {
    arguments.areas[rank()] = area();
    arguments.inputs[rank()] = operation.input.data();
    arguments.outputs[rank()] = operation.output.data();
  }

 private:
  Completion async_failure(bool idle) override {
    if (!idle) return {};
    std::uint64_t missing_rank = 0;
    const ConstBytes word(area_.get() + offsetof(FusedArea, missing_rank), sizeof missing_rank);
    std::memcpy(&missing_rank, context_.stream.view(word).data(), sizeof missing_rank);
    if (missing_rank == 0) return {};
    return {.status = Completion::Status::timed_out,
            .error = fmt::format("gave up waiting for rank {}", missing_rank - 1)};
  }

  Kernel kernel_;
  std::shared_ptr<std::byte[]> area_;
};

class FusedOverIpc final : public FusedCommunicator {
 public:
  FusedOverIpc(const Kernel& kernel, GpuRankContext& context) : FusedCommunicator(kernel, context) {
    if (!context.one_host || context.shares_gpu)
      throw EnvironmentError("the kernels need one machine, with a GPU of its own for each rank");
    struct PeerInfo {
      cudaIpcMemHandle_t handle;
      int blocks;
    } mine{{}, blocks_for(1)};
    if (world() > 1) check(cudaIpcGetMemHandle(&mine.handle, area()), "share memory");
    arguments_ = {.first_rank = rank(), .ranks = 1, .blocks = mine.blocks};
    const std::vector<PeerInfo> peers = context.gather(mine);
    for (int peer = 0; peer < world(); ++peer) {
      if (peer == rank()) continue;
      const PeerInfo& theirs = peers[static_cast<std::size_t>(peer)];
      void* mapped = nullptr;
      check(cudaIpcOpenMemHandle(&mapped, theirs.handle, cudaIpcMemLazyEnablePeerAccess),
            "reach a peer's memory, as the kernels must");
      mappings_.emplace_back(mapped, cudaIpcCloseMemHandle);
      arguments_.areas[peer] = static_cast<FusedArea*>(mapped);
      arguments_.blocks = std::min(arguments_.blocks, theirs.blocks);
    }
  }

 private:
  Completion enqueue(const Operation& operation) override {
    set_call(operation, arguments_);
    set_buffers(operation, arguments_);
    launch_fused(arguments_, context_.stream.get());
    return {};
  }

  FusedLaunch arguments_{};
  std::vector<std::shared_ptr<void>> mappings_;
};

class FusedOnOneGpu final : public FusedCommunicator {
 public:
  FusedOnOneGpu(const Kernel& kernel, GpuRankContext& context, SharedLaunch& meeting)
      : FusedCommunicator(kernel, context), meeting_(meeting) {}

 private:
  const char* why_no_graphs() const override {
    return "ranks that share one GPU in a cooperative launch cannot be captured in CUDA graphs";
  }

  Completion enqueue(const Operation& operation) override {
    FusedLaunch& arguments = meeting_.arguments;
    set_buffers(operation, arguments);
    context_.stream.finish();
    meeting_.all.arrive_and_wait();
    if (rank() == 0) {
      set_call(operation, arguments);
      arguments.ranks = world();
      arguments.blocks = blocks_for(world());
      launch_fused(arguments, context_.stream.get());
      // The result is ignored because CUDA's errors are sticky: each rank meets the error when it
      // waits for its own stream.
      cudaStreamSynchronize(context_.stream.get());
    }
    meeting_.all.arrive_and_wait();
    return {};
  }

  SharedLaunch& meeting_;
};

}  // namespace

Capabilities fused_capabilities() {
  Capabilities capabilities = kernel_capabilities();
  capabilities.max_ranks = max_fused_ranks;
  capabilities.on_gpu = true;
  return capabilities;
}

std::unique_ptr<Communicator> connect_by_ipc(const Kernel& kernel, GpuRankContext& context) {
  if (context.who.world > max_fused_ranks)
    throw EnvironmentError(fmt::format("the kernels run on up to {} GPUs", max_fused_ranks));
  return std::make_unique<FusedOverIpc>(kernel, context);
}

std::unique_ptr<Communicator> connect_on_one_gpu(const Kernel& kernel, GpuRankContext& context,
                                                 SharedLaunch& meeting) {
  return std::make_unique<FusedOnOneGpu>(kernel, context, meeting);
}

}  // namespace lockstep::gpu
