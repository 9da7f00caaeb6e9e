#include "simulator/machine/machine.hpp"

#include <algorithm>

#include "simulator/machine/deadlock.hpp"
#include "simulator/machine/streams.hpp"

namespace lockstep::sim {
namespace {

/// Measures the work since a count last changed.
class Standstill {
 public:
  std::uint64_t length(std::uint64_t count, std::uint64_t work) {
    if (std::exchange(count_, count) != count) since_ = work;
    return work - since_;
  }

 private:
  std::uint64_t count_ = 0;
  std::uint64_t since_ = 0;
};

}  // namespace

struct Machine::Parts {
  explicit Parts(int hosts) : memories(hosts, hardware.footprint), streams(hosts, context) {}

  Halt run(std::span<const Ticket> awaited, std::uint64_t budget);
  /// Ends a run whose loops could not be told to be spins, and yet get nowhere.
  void limit_standstill();

  Hardware hardware;
  Memories memories;
  Modules modules{memories};
  Job::Context context{hardware, memories, modules};
  Streams streams;
  Prodder prodder{hardware};
  Standstill without_change;
  Standstill without_ending;
  std::optional<Incident> failure;
  std::uint64_t work_reported = 0;
  std::uint64_t nanoseconds = 0;
};

Machine::Halt Machine::Parts::run(std::span<const Ticket> awaited, std::uint64_t budget) {
  const std::uint64_t work_before = hardware.work;
  for (bool is_first = true;; is_first = false) {
    if (is_first || hardware.streams_can_advance) {
      streams.advance();
      if (!context.pauses.empty()) return Halt::paused;
      if (std::ranges::any_of(awaited,
                              [&](Ticket ticket) { return streams.has_finished(ticket); })) {
        return Halt::awaited;
      }
    }
    if (hardware.work - work_before >= budget) return Halt::spent;
    if (!hardware.scheduler.step() && !prodder.prod(streams.running_grids())) {
      prodder.hosts_have_run();
      without_change = without_ending = {};
      return Halt::stuck;
    }
    limit_standstill();
  }
}

void Machine::Parts::limit_standstill() {
  constexpr std::uint64_t longest_without_change = std::uint64_t{1} << 27;
  constexpr std::uint64_t longest_without_ending = std::uint64_t{1} << 31;
  if (without_change.length(hardware.endings + hardware.memory.changes, hardware.work) >
      longest_without_change) {
    throw Failure{deadlock_among(streams.running_grids(), true)};
  }
  if (without_ending.length(hardware.endings, hardware.work) > longest_without_ending) {
    throw Refusal(
        "kernels keep writing to memory, but no warp has exited in two billion steps; if they "
        "are meant to run that long, check on real GPUs");
  }
}

Machine::Machine(int gpus, int hosts, std::function<void(std::string_view)> print) {
  if (gpus < 1 || gpus > max_gpus || hosts < 1 || hosts > max_gpus) {
    throw Refusal(fmt::format("the simulator has from 1 to {} GPUs", max_gpus));
  }
  parts_ = std::make_unique<Parts>(hosts);
  parts_->hardware.print = std::move(print);
  restart({});
}

Machine::~Machine() = default;

void Machine::restart(const Conditions& conditions) {
  Hardware& hardware = parts_->hardware;
  MemoryModel& model = hardware.memory;
  hardware.scheduler.restart(conditions.seed);
  model.draw_hostility();
  model.races.forget_firsts();
  parts_->memories.reseed(conditions.seed);
  // Work that is under way keeps the rules that it started with.
  if (!parts_->streams.is_idle()) return meet();
  model.conditions = conditions;
  model.operations.forget_all();
  model.fenced_in_system = {};
  model.fenced_on_gpu = {};
  for (int gpu = 0; FenceLog & log : model.fence_logs) log = FenceLog(gpu++);
  hardware.work_at_restart = hardware.work;
  parts_->streams.forget_pasts();
  parts_->memories.discard_freed();
  parts_->memories.forget_histories();
}

Address Machine::allocate(HostId host, int gpu, std::size_t bytes) {
  return parts_->memories.allocate(host, gpu, bytes);
}

Address Machine::map(HostId host, const std::shared_ptr<Allocation>& allocation) {
  return parts_->memories.of(host).add({.allocation = allocation, .is_imported = true});
}

void Machine::map_host_memory(HostId host, Address address, std::span<std::byte> data) {
  parts_->memories.map_host_memory(host, address, data);
}

void Machine::unmap(HostId host, Address address) {
  parts_->memories.unmap(host, address);
  if (parts_->streams.running_grids().empty()) parts_->memories.discard_freed();
}

std::optional<Mapping> Machine::mapping_at(HostId host, Address address) const {
  return parts_->memories.mapping_at(host, address);
}

void Machine::allow_peer_access(HostId host, int from_gpu, int to_gpu, bool allowed) {
  parts_->memories.of(host).allow_peer_access(from_gpu, to_gpu, allowed);
}

void Machine::confine(HostId host, Address address, std::size_t bytes, const std::string& name) {
  parts_->memories.confine(host, address, bytes, name);
}

bool Machine::peek(HostId host, Address address, std::span<std::byte> to) {
  const auto place = parts_->memories.find(host, address, to.size());
  if (place) place->first->peek(place->second, to);
  return place.has_value();
}

bool Machine::poke(HostId host, Address address, std::span<const std::byte> from) {
  const auto place = parts_->memories.find(host, address, from.size());
  if (place) place->first->poke(place->second, from);
  return place.has_value();
}

ModuleId Machine::load_module(HostId host, std::string_view ptx) {
  return parts_->modules.load(host, ptx);
}

KernelId Machine::load_kernel(ModuleId module, std::string_view name) {
  return parts_->modules.load_kernel(module, name);
}

const KernelInfo& Machine::info_of(KernelId kernel) const {
  return parts_->modules.program_of(kernel).info;
}

std::optional<Mapping> Machine::variable(ModuleId module, int gpu, std::string_view name) {
  return parts_->modules.variable(module, gpu, name);
}

StreamId Machine::create_stream(HostId host, int gpu) { return parts_->streams.create(host, gpu); }

Ticket Machine::enqueue(StreamId stream, Work work, std::span<const Ticket> after) {
  return parts_->streams.enqueue(stream, std::move(work), after);
}

bool Machine::has_finished(Ticket ticket) const { return parts_->streams.has_finished(ticket); }

std::vector<Ticket> Machine::take_pauses() { return std::exchange(parts_->context.pauses, {}); }

void Machine::resume(Ticket pause) { parts_->streams.resume(pause); }

void Machine::observe(HostId host, Ticket ticket) { parts_->streams.observe(host, ticket); }

void Machine::meet() { parts_->streams.meet(); }

Machine::Halt Machine::run(std::span<const Ticket> awaited, std::uint64_t budget) {
  if (parts_->failure) return Halt::failed;
  Hardware& hardware = parts_->hardware;
  const std::uint64_t progress_before = hardware.endings + hardware.memory.signals;
  const std::uint64_t work_before = hardware.work;
  try {
    const Halt halt = parts_->run(awaited, budget);
    if (halt != Halt::stuck || hardware.endings + hardware.memory.signals != progress_before) {
      parts_->nanoseconds += hardware.work - work_before;
    }
    return halt;
  } catch (Failure& failure) {
    parts_->failure = std::move(failure.incident);
  } catch (const Refusal& refusal) {
    parts_->failure = {.kind = Incident::Kind::refusal, .message = refusal.what()};
  }
  return Halt::failed;
}

const std::optional<Incident>& Machine::failure() const { return parts_->failure; }

Incident Machine::describe_deadlock() const {
  return deadlock_among(parts_->streams.running_grids(), false);
}

Report Machine::take_report() {
  Hardware& hardware = parts_->hardware;
  const std::set<LaunchShape> launches = std::exchange(parts_->context.launches, {});
  return {.incidents = hardware.memory.races.take(),
          .launches = {launches.begin(), launches.end()},
          .thread_instructions = std::exchange(hardware.thread_instructions, 0),
          .work = hardware.work - std::exchange(parts_->work_reported, hardware.work)};
}

std::uint64_t Machine::nanoseconds() const { return parts_->nanoseconds; }

}  // namespace lockstep::sim
