#pragma once

#include <functional>
#include <span>

#include "simulator/values/conditions.hpp"
#include "simulator/values/kernel_info.hpp"
#include "simulator/values/report.hpp"

namespace lockstep::sim {

class Allocation;

/// What a host sees at some range of its addresses.
struct Mapping {
  Address start = 0;
  std::size_t bytes = 0;
  int gpu = 0;  ///< The GPU that owns the memory, or -1 for host memory.
  std::shared_ptr<Allocation> allocation{};
};

/// A few GPUs, with their memory and one seeded scheduler. Work is only queued until `run` is
/// called. It knows nothing of CUDA's API, and only one thread may use it.
class Machine {
 public:
  /// Device memory is mapped only within this range, where no host has memory of its own.
  static constexpr Address first_device_address = Address{0x2000} << 32;
  static constexpr Address last_device_address = Address{0x4000} << 32;

  /// `print` receives what kernels write with `printf`.
  Machine(int gpus, int hosts, std::function<void(std::string_view)> print = {});
  ~Machine();

  /// Sets the conditions from here on. If no work is under way, the run that follows depends only
  /// on them, on the work, and on what memory holds. All hosts are taken to have met.
  void restart(const Conditions& conditions);

  // Memory. Addresses are never used twice, so a stale pointer is always a stray one.

  /// Returns memory that holds rubbish, or 0 if the GPU has too little left.
  Address allocate(HostId host, int gpu, std::size_t bytes);
  /// Maps another host's device memory, as opening an IPC handle does.
  Address map(HostId host, const std::shared_ptr<Allocation>& allocation);
  /// Lets GPUs reach a host's pinned memory at `address`. In this process the same bytes are
  /// `data`, which must stay valid until they are unmapped.
  void map_host_memory(HostId host, Address address, std::span<std::byte> data);
  /// Unmaps what starts at `address`. If this host allocated it, other hosts lose it too.
  void unmap(HostId host, Address address);
  std::optional<Mapping> mapping_at(HostId host, Address address) const;
  /// Lets a host's kernels on one GPU reach what that host has allocated on another.
  void allow_peer_access(HostId host, int from_gpu, int to_gpu, bool allowed);
  /// From now on, only these bytes of the allocation that holds them may be touched. Messages call
  /// them `name`, such as "the input". An empty name frees the whole allocation again.
  void confine(HostId host, Address address, std::size_t bytes, const std::string& name);
  /// These two act at once, and outside the memory model. They return false for a bad range.
  bool peek(HostId host, Address address, std::span<std::byte> to);
  bool poke(HostId host, Address address, std::span<const std::byte> from);

  // Code. These throw Refusal. Loading the same text again, for any host, costs little.

  ModuleId load_module(HostId host, std::string_view ptx);
  /// Finds a kernel by its mangled name, and refuses it if it has an instruction that is not
  /// modelled.
  KernelId load_kernel(ModuleId module, std::string_view name);
  const KernelInfo& info_of(KernelId kernel) const;
  /// Finds one GPU's copy of a `__device__` or `__constant__` variable.
  std::optional<Mapping> variable(ModuleId module, int gpu, std::string_view name);

  // Streams. Events, graphs and the default stream's rules all come down to `after`.

  StreamId create_stream(HostId host, int gpu);
  /// Queues work behind the stream's earlier work, and behind `after`. The caller has checked a
  /// launch against values/limits.hpp and its `KernelInfo`. A bad address is an `Incident`.
  Ticket enqueue(StreamId stream, Work work, std::span<const Ticket> after = {});
  bool has_finished(Ticket ticket) const;
  /// Returns the pauses that have begun since the last call.
  std::vector<Ticket> take_pauses();
  void resume(Ticket pause);

  // The race detector must be told how hosts order the work that they queue.

  /// The host has learnt that this work has finished.
  void observe(HostId host, Ticket ticket);
  /// All hosts have exchanged messages, so each knows what any of them has learnt.
  void meet();

  enum class Halt {
    awaited,  ///< Some awaited work has finished.
    paused,   ///< A pause has begun.
    spent,    ///< The budget is used up. Calling again goes on as if nothing had happened.
    stuck,    ///< Nothing can happen until a host does something.
    failed    ///< See `failure`. The machine never runs again.
  };
  /// `budget` is in the units of `Report::work`.
  Halt run(std::span<const Ticket> awaited, std::uint64_t budget);
  const std::optional<Incident>& failure() const;
  /// After `stuck`, says who waits for what. The caller knows whether any host can still act.
  Incident describe_deadlock() const;
  Report take_report();
  /// A time for events. It measures nothing, and stands still only while the machine is stuck.
  std::uint64_t nanoseconds() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace lockstep::sim
