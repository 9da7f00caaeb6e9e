// The worker for targets on simulated GPUs. It is linked with the simulator's CUDA runtime, and a
// plug-in that needs CUDA's gets this one, because a library of that name is then already loaded.

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>

#include <fmt/core.h>

#include "collectives/support/shared_library.hpp"
#include "harness/worker/gpu/gpu_rank.hpp"
#include "simulator/runtime/control.hpp"
#include "simulator/values/limits.hpp"

namespace lockstep {
namespace {

/// A machine that is still at work is not hung. It is given up after this many times `--timeout`,
/// which shows nothing about the target.
constexpr double timeouts_for_a_busy_machine = 24;

/// Throws EnvironmentError if the library's calls of CUDA would not reach the simulator.
void require_our_runtime(const std::string& path) {
  constexpr const char* symbol = "cudaGetDeviceCount";
  const void* theirs = SharedLibrary(path).find(symbol);
  if (theirs == ::dlsym(RTLD_DEFAULT, symbol)) return;
  Dl_info file{};
  if (theirs != nullptr && ::dladdr(theirs, &file) != 0 &&
      std::string_view(file.dli_fname).find("libcudart.so") != std::string_view::npos) {
    throw EnvironmentError(fmt::format(
        "'{}' loads {}, and simulated GPUs take the place of CUDA {}'s runtime. Build it with "
        "that version of nvcc",
        path, file.dli_fname, CUDART_VERSION / 1000));
  }
  throw EnvironmentError(fmt::format(
      "'{}' has a static CUDA runtime, or none, so it cannot run on simulated GPUs. Link it with "
      "nvcc -cudart shared, or in CMake with CUDA_RUNTIME_LIBRARY Shared",
      path));
}

Description describe_simulated(const Target& target) {
  Description description = describe_gpu_target(target);
  if (!target.library.empty()) require_our_runtime(target.library);
  description.gpus = {sim::max_gpus, "simulated GPU", sim::gpu_memory_bytes, true};
  Capabilities& capabilities = description.capabilities;
  capabilities.simulated = true;
  capabilities.max_ranks = std::min(capabilities.max_ranks, sim::max_gpus);
  return description;
}

/// One rank's membership of the simulated machine. It reports the machine's failures to the
/// supervisor.
class JoinedGpu final : public SimulatedGpu {
 public:
  JoinedGpu(const Assignment& assignment, RankServer& server, int number, GpuRank& rank)
      : server_(server),
        rank_(rank),
        max_seconds_(timeouts_for_a_busy_machine * assignment.timeout) {
    sim::join(
        {.simulator =
             std::filesystem::read_symlink("/proc/self/exe").replace_filename("lockstep-simulator"),
         .folder = assignment.folder,
         .rank = number,
         .world = assignment.ranks,
         .on_failure = [this](const sim::Incident& incident,
                              const sim::Report& so_far) { report(incident, so_far); },
         .on_progress = [this] { note_progress(); }});
  }

  void restart(const sim::Conditions& conditions) override { sim::restart(conditions); }
  sim::Report finish() override { return sim::finish(); }
  void confine(ConstBytes buffer, const std::string& name) override {
    sim::confine(buffer.data(), buffer.size(), name);
  }

  std::shared_ptr<std::byte[]> allocate_pinned(std::size_t bytes) override {
    void* start = nullptr;
    gpu::check(cudaMallocHost(&start, bytes), "allocate pinned memory");
    return {static_cast<std::byte*>(start), cudaFreeHost};
  }

  void queue_copy(Bytes to, ConstBytes from) override {
    if (to.empty()) return;
    gpu::check(
        cudaMemcpyAsync(to.data(), from.data(), to.size(), cudaMemcpyDefault, rank_.stream().get()),
        "copy a buffer");
  }

 private:
  [[noreturn]] void give_up(const std::string& reason) {
    server_.run_reporting_errors([&] { throw EnvironmentError(reason); });
    std::abort();  // The rank waits to be killed, and never gets here.
  }

  void report(sim::Incident incident, const sim::Report& so_far) {
    // While the ranks shut down, the first to leave takes the machine with it.
    if (!server_.busy()) ::_exit(0);
    // The texts quote names from the user's library.
    incident.message = printable(incident.message);
    for (std::string& note : incident.notes) note = printable(note);
    if (incident.kind == sim::Incident::Kind::refusal) {
      incident.notes.insert(incident.notes.begin(), incident.message);
      give_up(joined(incident.notes, "\n  "));
    }
    const bool is_trap = incident.kind == sim::Incident::Kind::trap;
    server_.report_stop({.kind = Stop::Kind::incident,
                         .error_kind = is_trap ? "trap" : "",
                         .incident = std::move(incident),
                         .simulation = so_far});
  }

  void note_progress() {
    Observer& observer = server_.observer();
    // Any progress but this function's own means that a call or a step has ended.
    if (observer.progress() != last_progress_) busy_ = {};
    observer.note_progress();
    last_progress_ = observer.progress();
    if (busy_.seconds() < max_seconds_) return;
    give_up(fmt::format(
        "the simulated GPUs were still at work after {:g} s, so a kernel either never ends or is "
        "too large to simulate; a higher --timeout allows more",
        max_seconds_));
  }

  RankServer& server_;
  GpuRank& rank_;
  double max_seconds_;
  Stopwatch busy_;
  std::uint64_t last_progress_ = UINT64_MAX;
};

void work(const Assignment& assignment) {
  gpu::SharedLaunch shared_launch(assignment.ranks);
  serve_ranks(assignment, [&](RankServer& server, int number, Activity& activity) {
    if (assignment.role == Assignment::Role::describe)
      return server.send(describe_simulated(assignment.target));
    // The machine must know when a rank waits for the others, and that they have met.
    const auto gather = [&](const std::string& mine) {
      const Activity::Inside inside(activity, "the bootstrap all-gather");
      return sim::gather(mine);
    };
    GpuRank rank(assignment,
                 {number, assignment.ranks, activity, gather, assignment.timeout, true,
                  sim::take_failed_call},
                 shared_launch);
    // This is never freed, because the runtime may call it until the process ends.
    auto* joined = new JoinedGpu(assignment, server, number, rank);
    server.observer().simulate_on(*joined);
    server.observer().set_side_channel(gather);
    server.serve(rank.resources());
  });
}

}  // namespace
}  // namespace lockstep

int main() { return lockstep::worker_main(lockstep::work); }
