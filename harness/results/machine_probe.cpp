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

constexpr int rounds = 7;
constexpr int hops_in_a_round = 200;

/// Independent sums, so that it slows down when a sibling thread takes its share of the core. An
/// array of them would stay in memory, and wait for that instead.
void compute() {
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

/// From as much memory as two ranks' buffers, so that it slows down when others take the shared
/// cache, as well as when they take main memory's bandwidth.
double read_memory(std::size_t bytes) {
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
  // Warms the cache, unless there is too much for any cache to hold.
  for (std::size_t i = 0; i < parts && parts * part < memory.size(); ++i) read_part();
  std::vector<double> times(rounds);
  std::generate(times.begin(), times.end(), read_part);
  return median(times);
}

MachineProbe take_turns(int side, std::atomic<int>& turn) {
  const Pinned pinned(side);
  std::vector<double> hops;
  std::vector<double> sums;
  for (int round = 0, mine = side; round < rounds; ++round) {
    Stopwatch watch;
    for (int hop = 0; hop < hops_in_a_round; hop += 2, mine += 2) {
      for (int looks = 1; turn.load(std::memory_order_acquire) != mine; ++looks) {
        if (looks % 100'000 == 0) std::this_thread::yield();
      }
      turn.store(mine + 1, std::memory_order_release);
      if (hop == 0) watch.lap();
    }
    hops.push_back(watch.lap() / hops_in_a_round);
    compute();
    sums.push_back(watch.lap());
  }
  return {median(hops), median(sums)};
}

}  // namespace

std::optional<MachineProbe> probe_machine(std::size_t bytes) {
  static const bool possible = usable_cores() >= 2;
  if (!possible) return std::nullopt;
  alignas(128) static std::atomic<int> turn;
  turn = 0;
  MachineProbe theirs;
  std::thread other([&] { theirs = take_turns(1, turn); });
  const MachineProbe ours = take_turns(0, turn);
  other.join();
  return MachineProbe{ours.hop_seconds, std::max(ours.compute_seconds, theirs.compute_seconds),
                      bytes >= 1 << 20 ? read_memory(bytes) : 0};
}

}  // namespace lockstep
