#include "collectives/backends/gpu/fused.hpp"

#include <array>
#include <cstring>

#include <fmt/core.h>

#include "collectives/kernels/bodies.hpp"
#include "collectives/kernels/registered_buffers.hpp"
#include "collectives/support/shared_library.hpp"

namespace lockstep::gpu {
namespace {

static_assert(cuda_geometry.blocks == max_fused_blocks &&
                  cuda_geometry.stage_bytes == fused_stage_bytes &&
                  cuda_geometry.lane_bytes == fused_lane_bytes,
              "the prover must record the geometry that runs");

/// The one-shot kernel is chosen if a rank reads at most this much from all its peers together. The
/// value has not been tuned on a GPU.
constexpr std::size_t max_one_shot_bytes = 1 << 20;

/// A simulator pays for every thread, even an idle one. This grid still has several blocks of
/// several warps, and at sizes that a check can afford, each block takes several rounds.
constexpr int simulated_blocks = 3;
constexpr unsigned simulated_block_threads = 128;

class FusedCommunicator : public StreamCommunicator {
 public:
  FusedCommunicator(FusedKernel fused, GpuRankContext& context)
      : StreamCommunicator(context, fused_capabilities()),
        kernel_(std::move(fused.kernel)),
        launch_(fused.launch),
        area_(context.stream.allocate(sizeof(FusedArea))) {
    context.stream.fill({area_.get(), offsetof(FusedArea, stages)}, std::array{std::byte{0}});
    context.stream.finish();
    if (!context.who.simulated) load_kernels();
  }

 protected:
  const std::shared_ptr<std::byte[]>& own_area() const { return area_; }

  /// Every block must be resident at once, since it waits for its peers' blocks.
  int blocks_for(int ranks) const {
    if (context_.who.simulated) return simulated_blocks;
    return std::clamp(attribute(cudaDevAttrMultiProcessorCount) / ranks, 1, max_fused_blocks);
  }

  void set_call(const Operation& operation, FusedLaunch& arguments) const {
    const bool small =
        operation.output.size() * static_cast<std::size_t>(world() - 1) <= max_one_shot_bytes;
    arguments.dtype = operation.type.dtype;
    arguments.op = divides_afterwards(operation) ? Op::sum : operation.op;
    arguments.two_shot = (small ? kernel_.for_small : kernel_.for_large) == kernel::two_shot_body;
    arguments.registered = operation.registered;
    arguments.count = operation.count;
    arguments.world = world();
    arguments.threads = context_.who.simulated ? simulated_block_threads : threads_in_a_block();
    arguments.timeout_nanoseconds =
        static_cast<std::uint64_t>(1e9 * context_.time_limit(operation.output.size()));
  }

  void set_buffers(const Operation& operation, FusedLaunch& arguments) const {
    arguments.areas[rank()] = reinterpret_cast<FusedArea*>(area_.get());
    arguments.inputs[rank()] = operation.input.data();
    arguments.outputs[rank()] = operation.output.data();
  }

  void launch_kernel(const FusedLaunch& arguments) const {
    check(launch_(arguments, context_.stream.get()), "launch a kernel");
  }

  void finish_average(const Operation& operation) const {
    if (divides_afterwards(operation))
      context_.stream.divide(operation.type.dtype, operation.output, world());
  }

 private:
  const char* why_no_registration(Registration /*registration*/) const override { return nullptr; }

  Bytes registered_memory(std::size_t bytes, Registration /*registration*/) override {
    return pool_.at_least(bytes, [&](std::size_t size) { return allocate_registered(size); });
  }

  /// See `load_elementwise_kernels`. Errors are left for the real launches to report, and a library
  /// from an earlier release gives one here.
  void load_kernels() const {
    for (const NamedType& type : capabilities().types)
      launch_({.dtype = type.dtype, .ranks = 1, .blocks = 0, .threads = 1}, context_.stream.get());
  }

  /// A user's kernel may pass an element through several reductions, so none of them can divide.
  bool divides_afterwards(const Operation& operation) const {
    return operation.op == Op::avg && !kernel_.built_in;
  }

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
  decltype(CudaKernel::launch) launch_;
  std::shared_ptr<std::byte[]> area_;
  /// The registered memory in which a timing loop rotates its buffers.
  GrowingBuffer pool_;
};

class FusedOverIpc final : public FusedCommunicator {
 public:
  FusedOverIpc(const FusedKernel& kernel, GpuRankContext& context)
      : FusedCommunicator(kernel, context) {
    if (!context.one_host || context.shares_gpu)
      throw EnvironmentError("the kernels need one machine, with a GPU of its own for each rank");
    arguments_ = {.first_rank = rank(),
                  .ranks = 1,
                  .blocks = std::ranges::min(context.gather(blocks_for(1)))};
    areas_ = share(own_area());
    for (int peer = 0; const RegisteredBuffers::Part& part : areas_)
      arguments_.areas[peer++] = reinterpret_cast<FusedArea*>(part.get());
  }

  std::shared_ptr<std::byte[]> allocate_registered(std::size_t bytes) override {
    const Activity::Inside inside(context_.who.activity, "the sharing of a buffer",
                                  seconds_to_set_up);
    // These are freed on return. By then the peers have unmapped them, as CUDA requires.
    const auto unused = registered_.take_unused();
    return registered_.add(share(context_.stream.allocate(bytes)), bytes);
  }

 private:
  /// Returns the allocations of all ranks, as this rank addresses them. All ranks must call it.
  std::vector<RegisteredBuffers::Part> share(const RegisteredBuffers::Part& own) const {
    cudaIpcMemHandle_t mine{};
    if (world() > 1) check(cudaIpcGetMemHandle(&mine, own.get()), "share memory");
    std::vector<RegisteredBuffers::Part> parts;
    for (const cudaIpcMemHandle_t& handle : context_.gather(mine)) {
      if (std::ssize(parts) == rank()) {
        parts.push_back(own);
        continue;
      }
      void* mapped = nullptr;
      check(cudaIpcOpenMemHandle(&mapped, handle, cudaIpcMemLazyEnablePeerAccess),
            "reach a peer's memory, as the kernels must");
      parts.emplace_back(static_cast<std::byte*>(mapped), cudaIpcCloseMemHandle);
    }
    return parts;
  }

  Completion enqueue(const Operation& operation) override {
    set_call(operation, arguments_);
    set_buffers(operation, arguments_);
    if (operation.registered) {
      registered_.locate(operation.input.data(), arguments_.inputs);
      registered_.locate(operation.output.data(), arguments_.outputs);
    }
    launch_kernel(arguments_);
    finish_average(operation);
    return {};
  }

  FusedLaunch arguments_{};
  std::vector<RegisteredBuffers::Part> areas_;
  RegisteredBuffers registered_{rank()};
};

class FusedOnOneGpu final : public FusedCommunicator {
 public:
  FusedOnOneGpu(const FusedKernel& kernel, GpuRankContext& context, SharedLaunch& meeting)
      : FusedCommunicator(kernel, context), meeting_(meeting) {}

  /// The ranks share an address space, and each gives the launch its own buffers.
  std::shared_ptr<std::byte[]> allocate_registered(std::size_t bytes) override {
    return context_.stream.allocate(bytes);
  }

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
      launch_kernel(arguments);
      // An error is not reported here, because CUDA's errors are sticky: each rank meets it when it
      // waits for its own stream.
      meeting_.result = cudaStreamSynchronize(context_.stream.get());
    }
    meeting_.all.arrive_and_wait();
    // After a fault in the kernel, another launch would fail and hide that fault.
    if (meeting_.result == cudaSuccess) finish_average(operation);
    return {};
  }

  SharedLaunch& meeting_;
};

}  // namespace

FusedKernel with_device_code(Kernel kernel, const std::string& library) {
  if (library.empty()) return {std::move(kernel), launch_built_in};
  const std::string command = fmt::format(
      "nvcc -x cu -std=c++17 -arch=sm_90 -shared -Xcompiler -fPIC -cudart shared "
      "-I LOCKSTEP_HEADERS SOURCE.cpp -o {}",
      library);
  void* entry = SharedLibrary(library).find("lockstep_cuda_kernel");
  if (entry == nullptr) {
    throw UsageError(fmt::format(
        "'{}' holds its kernel only for the host. For GPUs, build the same source with nvcc: {}",
        library, command));
  }
  const CudaKernel& on_gpu = *reinterpret_cast<const CudaKernel* (*)()>(entry)();
  if (on_gpu.version != CudaKernel::present_version) {
    throw UsageError(
        fmt::format("'{}' has version {} of the CUDA policy, and this Lockstep runs version {}. "
                    "Build it again with this Lockstep's headers: {}",
                    library, on_gpu.version, CudaKernel::present_version, command));
  }
  return {std::move(kernel), on_gpu.launch};
}

Capabilities fused_capabilities() {
  Capabilities capabilities = kernel_capabilities();
  capabilities.max_ranks = max_fused_ranks;
  capabilities.on_gpu = true;
  return capabilities;
}

std::unique_ptr<Communicator> connect_by_ipc(const FusedKernel& kernel, GpuRankContext& context) {
  if (context.who.world > max_fused_ranks)
    throw EnvironmentError(fmt::format("the kernels run on up to {} GPUs", max_fused_ranks));
  return std::make_unique<FusedOverIpc>(kernel, context);
}

std::unique_ptr<Communicator> connect_on_one_gpu(const FusedKernel& kernel, GpuRankContext& context,
                                                 SharedLaunch& meeting) {
  return std::make_unique<FusedOnOneGpu>(kernel, context, meeting);
}

}  // namespace lockstep::gpu
