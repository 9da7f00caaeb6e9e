#include "harness/worker/gpu/gpu_rank.hpp"

#include "collectives/kernels/prover.hpp"
#include "harness/control/cores.hpp"
#include "harness/worker/load_schedule.hpp"
#include "trainers/devices/gpu/cuda_device.hpp"
#include "trainers/devices/gpu/tasks.hpp"

namespace lockstep {
namespace {

using Kind = Target::Kind;

std::unique_ptr<gpu::Nccl> nccl_of(const Target& target) {
  const bool named = target.kind == Kind::library || target.kind == Kind::function;
  return named ? gpu::load_nccl(target.library, target.name) : gpu::load_nccl();
}

/// Returns nothing if the target is not a kernel.
std::optional<gpu::FusedKernel> fused_kernel_of(const Target& target) {
  const auto kernel = load_kernel(target);
  if (!kernel) return std::nullopt;
  return gpu::with_device_code(*kernel, target.library);
}

Capabilities device_plugin_capabilities(const Target& target) {
  if (ScheduleSource::load(target.library, target.name))
    throw UsageError("'" + target.library + "' holds a schedule, which runs on GPUs with @nccl");
  Capabilities capabilities = Plugin(target.library, target.name).capabilities();
  if (capabilities.on_gpu) return capabilities;
  throw UsageError(
      "'" + target.library +
      "' works on host memory; on GPUs, only a kernel or a plug-in on device memory runs");
}

Gpus gpus_for(const Target& target) {
  try {
    return gpu::find_gpus();
  } catch (const EnvironmentError& error) {
    if (target.backend != Backend::cuda || target.library.empty()) throw;
    const std::string name = target.name.empty() ? "" : ":" + target.name;
    throw EnvironmentError(std::string(error.what()) + "; " + target.library + name +
                           "@sim runs it on simulated GPUs");
  }
}

}  // namespace

Description describe_gpu_target(const Target& target) {
  // `gpus_for` is not called in an initialiser, because if it threw there GCC 12 would destroy the
  // other members twice.
  Description description;
  // A user's library is loaded first, so that a mistake in it is reported even with no GPU.
  if (const auto fused = fused_kernel_of(target)) {
    description.capabilities = gpu::fused_capabilities();
    description.schedule = KernelSource(fused->kernel).extent();
  } else if (target.kind == Kind::plugin) {
    description.capabilities = device_plugin_capabilities(target);
  }
  description.gpus = gpus_for(target);
  if (target.traits().simulated) return description;
  std::unique_ptr<gpu::Nccl> nccl;
  try {
    nccl = nccl_of(target);
    description.library = nccl->version();
  } catch (const EnvironmentError&) {
    // Other backends need NCCL only to measure the link, and can run without it.
    if (target.backend == Backend::nccl) throw;
  }
  if (target.kind == Kind::schedule) {
    const auto source = load_schedule(target);
    description.capabilities = gpu::nccl_schedule_capabilities(source->algorithm());
    description.schedule = source->extent();
  } else if (target.backend == Backend::nccl) {
    description.capabilities = nccl->capabilities();
  }
  return description;
}

RankResources GpuRank::resources() {
  return {.target = [this]() -> Communicator& { return target(); },
          .device = [this] { return device(); },
          .link = [this] { return link(); }};
}

Communicator& GpuRank::target() {
  if (target_) return *target_;
  const Activity::Inside inside(identity_.activity, "the GPU's start-up", gpu::seconds_to_set_up);
  context_.emplace(identity_, assignment_.one_process);
  // This comes first, so that the threads that a library starts stay near the GPU too.
  if (assignment_.pinned)
    stay_near("/sys/bus/pci/devices/" + gpu::pci_address(stream().device()), context_->host_ranks);
  // A simulator compiles nothing, and would spend time on kernels that never run.
  if (!identity_.simulated) {
    gpu::load_elementwise_kernels();
    gpu::load_task_kernels();
  }
  target_ = connect(assignment_.target);
  // This barrier keeps a rank's deadline from running while another rank is still starting.
  context_->gather(0);
  return *target_;
}

std::unique_ptr<Device> GpuRank::device() {
  gpu::keep_pool_memory(stream().device());
  return gpu::make_cuda_device(stream().device());
}

Transport* GpuRank::link() {
  if (!link_) link_ = nccl().transport();
  return link_.get();
}

gpu::Nccl& GpuRank::nccl() {
  if (nccl_) return *nccl_;
  nccl_ = nccl_of(assignment_.target);
  // A benchmark uses a blocking communicator, because a non-blocking one starts a thread for each
  // call, which would be timed too.
  nccl_->connect(*context_, assignment_.timed);
  return *nccl_;
}

std::unique_ptr<Communicator> GpuRank::connect(const Target& target) {
  switch (target.kind) {
    case Kind::kernel:
      return assignment_.one_process
                 ? gpu::connect_on_one_gpu(*fused_kernel_of(target), *context_, shared_launch_)
                 : gpu::connect_by_ipc(*fused_kernel_of(target), *context_);
    case Kind::plugin:
      return gpu::on_stream(*context_, Plugin(target.library, target.name)
                                           .connect(identity_.rank, identity_.world,
                                                    identity_.gather, context_->stream.get()));
    case Kind::schedule: return nccl().schedule(load_schedule(target)->algorithm());
    default: return nccl().collectives();
  }
}

}  // namespace lockstep
