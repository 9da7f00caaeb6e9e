// The worker for targets on GPUs. It runs one rank, or all the ranks of a kernel if they must share
// a GPU.

#include "collectives/backends/gpu/fused.hpp"
#include "collectives/backends/gpu/nccl.hpp"
#include "collectives/kernels/prover.hpp"
#include "harness/worker/load_schedule.hpp"
#include "harness/worker/rank_server.hpp"
#include "trainers/devices/gpu/cuda_device.hpp"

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

Description description_of(const Target& target) {
  // `find_gpus` is not called in an initialiser, because if it threw there GCC 12 would destroy the
  // other members twice.
  Description description;
  // A user's library is loaded first, so that a mistake in it is reported even with no GPU.
  if (const auto fused = fused_kernel_of(target)) {
    description.capabilities = gpu::fused_capabilities();
    description.schedule = KernelSource(fused->kernel).extent();
  } else if (target.kind == Kind::plugin) {
    description.capabilities = device_plugin_capabilities(target);
  }
  description.gpus = gpu::find_gpus();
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

/// The GPU resources of one rank. Each is created when it is first needed.
class GpuRank {
 public:
  GpuRank(const Assignment& assignment, gpu::GpuRankContext::Rank identity,
          gpu::SharedLaunch& shared_launch)
      : assignment_(assignment), identity_(std::move(identity)), shared_launch_(shared_launch) {}

  Communicator& target() {
    if (target_) return *target_;
    const Activity::Inside inside(identity_.activity, "the GPU's start-up", gpu::seconds_to_set_up);
    context_.emplace(identity_, assignment_.one_process);
    target_ = connect(assignment_.target);
    // This barrier keeps a rank's deadline from running while another rank is still starting.
    context_->gather(0);
    return *target_;
  }

  std::unique_ptr<Device> device() { return gpu::make_cuda_device(context_->stream.device()); }

  Transport* link() {
    if (!link_) link_ = nccl().transport();
    return link_.get();
  }

 private:
  gpu::Nccl& nccl() {
    if (nccl_) return *nccl_;
    nccl_ = nccl_of(assignment_.target);
    // A benchmark uses a blocking communicator, because a non-blocking one starts a thread for each
    // call, which would be timed too.
    nccl_->connect(*context_, assignment_.timed);
    return *nccl_;
  }

  std::unique_ptr<Communicator> connect(const Target& target) {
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

  const Assignment& assignment_;
  gpu::GpuRankContext::Rank identity_;
  gpu::SharedLaunch& shared_launch_;
  std::optional<gpu::GpuRankContext> context_;
  std::unique_ptr<gpu::Nccl> nccl_;
  std::unique_ptr<Transport> link_;
  std::unique_ptr<Communicator> target_;
};

void work(const Assignment& assignment) {
  gpu::SharedLaunch shared_launch(assignment.ranks);
  serve_ranks(assignment, [&](RankServer& server, int number, Activity& activity) {
    if (assignment.role == Assignment::Role::describe)
      return server.send(description_of(assignment.target));
    const auto gather = [&](std::string mine) { return server.gather(std::move(mine)); };
    GpuRank rank(assignment, {number, assignment.ranks, activity, gather, assignment.timeout},
                 shared_launch);
    server.serve(RankResources{.target = [&]() -> Communicator& { return rank.target(); },
                               .device = [&] { return rank.device(); },
                               .link = [&] { return rank.link(); }});
  });
}

}  // namespace
}  // namespace lockstep

int main() { return lockstep::worker_main(lockstep::work); }
