#include "collectives/backends/gpu/fused.hpp"

#include <array>
#include <cstring>

#include <fmt/core.h>

#include "collectives/kernels/bodies.hpp"

namespace lockstep::gpu {
namespace {

static_assert(cuda_geometry.blocks == most_fused_blocks &&
                  cuda_geometry.stage_bytes == fused_stage_bytes &&
                  cuda_geometry.lane_bytes == fused_lane_bytes,
              "the prover must record the geometry that runs");

/// Of all the peers' data. Not yet tuned on a GPU.
constexpr std::size_t most_one_shot_bytes = 1 << 20;

class Fused : public Queued {
 public:
  Fused(Kernel kernel, GpuRankContext& context)
      : Queued(context, fused_capabilities()),
        kernel_(std::move(kernel)),
        area_(context.stream.allocate(sizeof(FusedArea))) {
    context.stream.fill({area_.get(), offsetof(FusedArea, stages)}, std::array{std::byte{0}});
    context.stream.finish();
  }

 protected:
  FusedArea* area() const { return reinterpret_cast<FusedArea*>(area_.get()); }

  /// Every block must be resident at once, since it waits for its peers' blocks.
  static int blocks_for(int ranks) {
    return std::clamp(attribute(cudaDevAttrMultiProcessorCount) / ranks, 1, most_fused_blocks);
  }

  void describe(const Operation& operation, Fusion& fusion) const {
    const bool small =
        operation.output.size() * static_cast<std::size_t>(world() - 1) <= most_one_shot_bytes;
    fusion.dtype = operation.type.dtype;
    fusion.op = operation.op;
    fusion.two_shot = (small ? kernel_.for_small : kernel_.for_large) ==
                      Kernel::Body{kernel::two_shot<kernel::Block>};
    fusion.count = operation.count;
    fusion.world = world();
    fusion.patience_nanoseconds =
        static_cast<std::uint64_t>(1e9 * context_.limits(operation.output.size()));
  }

  void offer(const Operation& operation, Fusion& fusion) const {
    fusion.areas[rank()] = area();
    fusion.inputs[rank()] = operation.input.data();
    fusion.outputs[rank()] = operation.output.data();
  }

 private:
  Completion trouble(bool idle) override {
    if (!idle) return {};
    std::uint64_t absent = 0;
    const ConstBytes word(area_.get() + offsetof(FusedArea, absent), sizeof absent);
    std::memcpy(&absent, context_.stream.view(word).data(), sizeof absent);
    if (absent == 0) return {};
    return {.status = Completion::Status::timed_out,
            .error = fmt::format("gave up waiting for rank {}", absent - 1)};
  }

  Kernel kernel_;
  std::shared_ptr<std::byte[]> area_;
};

class BetweenProcesses final : public Fused {
 public:
  BetweenProcesses(const Kernel& kernel, GpuRankContext& context) : Fused(kernel, context) {
    if (!context.one_host || context.shares_gpu)
      throw EnvironmentError("the kernels need one machine, with a GPU of its own for each rank");
    struct Card {
      cudaIpcMemHandle_t handle;
      int blocks;
    } mine{{}, blocks_for(1)};
    if (world() > 1) check(cudaIpcGetMemHandle(&mine.handle, area()), "share memory");
    fusion_ = {.first_rank = rank(), .ranks = 1, .blocks = mine.blocks};
    const std::vector<Card> cards = context.gather(mine);
    for (int peer = 0; peer < world(); ++peer) {
      if (peer == rank()) continue;
      const Card& theirs = cards[static_cast<std::size_t>(peer)];
      void* mapped = nullptr;
      check(cudaIpcOpenMemHandle(&mapped, theirs.handle, cudaIpcMemLazyEnablePeerAccess),
            "reach a peer's memory, as the kernels must");
      mappings_.emplace_back(mapped, cudaIpcCloseMemHandle);
      fusion_.areas[peer] = static_cast<FusedArea*>(mapped);
      fusion_.blocks = std::min(fusion_.blocks, theirs.blocks);
    }
  }

 private:
  Completion enqueue(const Operation& operation) override {
    describe(operation, fusion_);
    offer(operation, fusion_);
    launch_fused(fusion_, context_.stream.get());
    return {};
  }

  Fusion fusion_{};
  std::vector<std::shared_ptr<void>> mappings_;
};

class OnOneGpu final : public Fused {
 public:
  OnOneGpu(const Kernel& kernel, GpuRankContext& context, Meeting& meeting)
      : Fused(kernel, context), meeting_(meeting) {}

 private:
  Completion enqueue(const Operation& operation) override {
    Fusion& fusion = meeting_.fusion;
    offer(operation, fusion);
    context_.stream.finish();
    meeting_.all.arrive_and_wait();
    if (rank() == 0) {
      describe(operation, fusion);
      fusion.ranks = world();
      fusion.blocks = blocks_for(world());
      launch_fused(fusion, context_.stream.get());
      // An error stays with the device, for every rank to find as it waits for its own stream.
      cudaStreamSynchronize(context_.stream.get());
    }
    meeting_.all.arrive_and_wait();
    return {};
  }

  Meeting& meeting_;
};

}  // namespace

Capabilities fused_capabilities() {
  Capabilities capabilities = kernel_capabilities();
  capabilities.most_world = most_fused_ranks;
  capabilities.on_gpu = true;
  return capabilities;
}

std::unique_ptr<Communicator> connect_by_ipc(const Kernel& kernel, GpuRankContext& context) {
  if (context.who.world > most_fused_ranks)
    throw EnvironmentError(fmt::format("the kernels run on up to {} GPUs", most_fused_ranks));
  return std::make_unique<BetweenProcesses>(kernel, context);
}

std::unique_ptr<Communicator> connect_on_one_gpu(const Kernel& kernel, GpuRankContext& context,
                                                 Meeting& meeting) {
  return std::make_unique<OnOneGpu>(kernel, context, meeting);
}

}  // namespace lockstep::gpu
