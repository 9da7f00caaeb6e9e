// The worker for everything that needs neither MPI nor a GPU. It runs all ranks of a target on
// threads, or one rank of a target on processes, or the prover.

#include <future>

#include "collectives/backends/plugin/plugin.hpp"
#include "collectives/backends/threads/thread_transport.hpp"
#include "collectives/kernels/host.hpp"
#include "collectives/kernels/prover.hpp"
#include "collectives/schedules/executor.hpp"
#include "harness/control/cores.hpp"
#include "harness/worker/load_schedule.hpp"
#include "harness/worker/rank_server.hpp"
#include "properties/selftest/fault_injector.hpp"

namespace lockstep {
namespace {

using Kind = Target::Kind;

Description description_of(const Target& target) {
  if (target.kind == Kind::injected_fault)
    return {FaultInjector::capabilities_of(find_injected_fault(target.name))};
  if (const auto kernel = load_kernel(target))
    return {kernel_capabilities(), "", KernelSource(*kernel).extent()};
  const auto source = load_schedule(target);
  if (!source) return {Plugin(target.library, target.name).capabilities()};
  return {schedule_capabilities(source->algorithm(), false), "", source->extent()};
}

/// Defers `make` until the first rank asks for its result. That rank has a control socket by then,
/// on which an error can be reported.
template <class Make>
auto make_lazily(Make make) {
  return std::async(std::launch::deferred, make).share();
}

void run_schedule(const Assignment& assignment) {
  const Target& target = assignment.target;
  const auto algorithm = make_lazily([&] {
    return target.kind == Kind::injected_fault ? find_algorithm("ring")
                                               : load_schedule(target)->algorithm();
  });
  ThreadFabric fabric(assignment.ranks);
  serve_ranks(assignment, [&](RankServer& server, int rank, Activity& activity) {
    Executor executor(algorithm.get(), fabric.connect(rank, activity));
    if (target.kind != Kind::injected_fault) return server.serve(executor);
    FaultInjector injector(executor, find_injected_fault(target.name));
    server.serve(injector);
  });
}

void run_kernel(const Assignment& assignment) {
  const auto stages = make_lazily([&] {
    return std::make_shared<SharedStages>(
        assignment.ranks, assignment.one_process ? "" : assignment.folder + "/stages");
  });
  // The kernel's own deadline is far off, so that the supervisor's watchdog, which explains a hang
  // better, fires first.
  const Waiting waiting{assignment.ranks <= usable_cores(), 600 + 10 * assignment.timeout};
  serve_ranks(assignment, [&](RankServer& server, int rank, Activity& activity) {
    server.serve(
        *connect_on_host(*load_kernel(assignment.target), *stages.get(), rank, activity, waiting));
  });
}

void work(const Assignment& assignment) {
  const Target& target = assignment.target;
  if (assignment.role == Assignment::Role::run && target.kind != Kind::plugin)
    return target.kind == Kind::kernel ? run_kernel(assignment) : run_schedule(assignment);
  serve_ranks(assignment, [&](RankServer& server, int rank, Activity& activity) {
    if (assignment.role == Assignment::Role::describe) return server.send(description_of(target));
    if (assignment.role == Assignment::Role::prove) {
      if (const auto kernel = load_kernel(target)) return server.serve(KernelSource(*kernel));
      return server.serve(*load_schedule(target));
    }
    const auto gather = [&](std::string mine) { return server.gather(std::move(mine)); };
    auto plugin = Plugin(target.library, target.name).connect(rank, assignment.ranks, gather);
    server.serve(*plugin);
    const Activity::Inside inside(activity, "destroy");
    plugin.reset();
  });
}

}  // namespace
}  // namespace lockstep

int main() { return lockstep::worker_main(lockstep::work); }
