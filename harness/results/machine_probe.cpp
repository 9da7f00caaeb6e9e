#include "harness/results/machine_probe.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <thread>

#include "collectives/support/stopwatch.hpp"
#include "harness/control/cores.hpp"
#include "harness/results/statistics.hpp"

namespace lockstep {
namespace {

constexpr int probe_rounds = 7;
constexpr int hops_per_round = 200;

/// Does a fixed amount of arithmetic. The four sums are independent, so they fill the core's
/// execution units, and slow down when a sibling hyperthread competes for those. They are not an
/// array, because an array would stay in memory and the loop would time that instead.
void do_fixed_arithmetic() {
  std::uint64_t a = 0;
  std::uint64_t b = 0;
  std::uint64_t c = 0;
  std::uint64_t d = 0;
#pragma GCC unroll 8
  for (std::uint64_t i = 0; i < 80'000; ++i) {
    a += i;
    b += i;
    c += i;
    d += i;
    asm volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d));
  }
}

/// Returns the time to read 2 MiB from a working set as large as two ranks' input and output
/// buffers of `bytes` each. With that working set, the time grows when other programs compete for
/// the shared cache, as well as when they compete for main memory's bandwidth.
double time_memory_read(std::size_t bytes) {
  constexpr std::size_t part = 2 << 20;
  static const std::vector<std::byte> memory(128 * part, std::byte{1});
  const std::size_t parts = std::min(4 * bytes, memory.size()) / part;
  static std::size_t next = 0;
  const auto read_part = [&] {
    const Stopwatch watch;
    const void* found = std::memchr(&memory[next++ % parts * part], 0, part);
    asm volatile("" : : "r"(found));
    return watch.seconds();
  };
  // One pass warms the cache, unless the working set is too large for any cache to hold.
  for (std::size_t i = 0; i < parts && parts * part < memory.size(); ++i) read_part();
  std::vector<double> times(probe_rounds);
  std::generate(times.begin(), times.end(), read_part);
  return median(times);
}

/// Two threads call this at once, with `side` 0 and 1, each pinned to a core of its own. They pass
/// the counter `turn` back and forth to time a cache line's transfer, and then each times
/// arithmetic.
MachineProbe probe_core_pair(int side, std::atomic<int>& turn) {
  const Pinned pinned(side);
  std::vector<double> hops;
  std::vector<double> compute_times;
  for (int round = 0, mine = side; round < probe_rounds; ++round) {
    Stopwatch watch;
    for (int hop = 0; hop < hops_per_round; hop += 2, mine += 2) {
      for (int spins = 1; turn.load(std::memory_order_acquire) != mine; ++spins) {
        if (spins % 100'000 == 0) std::this_thread::yield();
      }
      turn.store(mine + 1, std::memory_order_release);
      if (hop == 0) watch.lap();
    }
    hops.push_back(watch.lap() / hops_per_round);
    do_fixed_arithmetic();
    compute_times.push_back(watch.lap());
  }
  return {median(hops), median(compute_times)};
}

}  // namespace

std::optional<MachineProbe> probe_machine(std::size_t bytes) {
  static const bool possible = usable_cores() >= 2;
  if (!possible) return std::nullopt;
  alignas(128) static std::atomic<int> turn;
  turn = 0;
  MachineProbe theirs;
  std::thread other([&] { theirs = probe_core_pair(1, turn); });
  const MachineProbe ours = probe_core_pair(0, turn);
  other.join();
  return MachineProbe{ours.hop_seconds, std::max(ours.compute_seconds, theirs.compute_seconds),
                      bytes >= 1 << 20 ? time_memory_read(bytes) : 0};
}

MachineProbe median_probe(const std::vector<MachineProbe>& probes) {
  const auto median_of = [&](double MachineProbe::*part) {
    std::vector<double> times;
    times.reserve(probes.size());
    for (const MachineProbe& probe : probes) times.push_back(probe.*part);
    return median(times);
  };
  return {median_of(&MachineProbe::hop_seconds), median_of(&MachineProbe::compute_seconds),
          median_of(&MachineProbe::memory_seconds)};
}

double largest_slowdown(const MachineProbe& from, const MachineProbe& to) {
  return std::max({1.0, to.hop_seconds / from.hop_seconds,
                   to.compute_seconds / from.compute_seconds,
                   from.memory_seconds > 0 ? to.memory_seconds / from.memory_seconds : 1});
}

}  // namespace lockstep
