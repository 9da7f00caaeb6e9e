// How many thread-instructions the interpreter runs in a second, on one core.

#include <benchmark/benchmark.h>

#include <array>

#include "simulator/tests/rig.hpp"

namespace lockstep::sim {
namespace {

constexpr int words = 1 << 16;

/// `prepare` allocates a kernel's buffers, and returns a function that queues one call.
template <class Prepare>
void measure(benchmark::State& state, int gpus, Prepare prepare) {
  Rig rig({.weak_memory = state.range() != 0}, gpus);
  rig.load(whole_file(LOCKSTEP_PTX));
  const auto queue = prepare(rig);
  std::uint64_t instructions = 0, work = 0;
  for (std::uint64_t call = 0; state.KeepRunning(); ++call) {
    // The scheduler's habits depend on the seed, and so does its speed.
    rig.machine.restart({.seed = call, .weak_memory = state.range() != 0});
    queue(static_cast<unsigned>(call));
    const bool finished = rig.run() == Machine::Halt::awaited;
    const Report report = rig.machine.take_report();
    if (!finished || !report.incidents.empty()) return state.SkipWithError("the kernel failed");
    instructions += report.thread_instructions;
    work += report.work;
  }
  state.counters["thread_instructions"] = {static_cast<double>(instructions),
                                           benchmark::Counter::kIsRate};
  state.counters["work"] = {static_cast<double>(work), benchmark::Counter::kIsRate};
}

void arithmetic(benchmark::State& state) {
  measure(state, 1, [](Rig& rig) {
    return [&rig, out = rig.zeros(2048)](unsigned) {
      rig.launch("arithmetic", blocks_of(8, 256), out);
    };
  });
}

void add_arrays(benchmark::State& state) {
  measure(state, 1, [](Rig& rig) {
    return [&rig, a = rig.zeros(words), b = rig.zeros(words), out = rig.zeros(words)](unsigned) {
      rig.launch("add_arrays", blocks_of(8, 256), a, b, out, words);
    };
  });
}

/// A one-shot all-reduce of 256 KiB of bf16 on 8 GPUs.
void all_reduce(benchmark::State& state) {
  using Buffers = std::array<Address, 8>;
  measure(state, 8, [](Rig& rig) {
    const auto on_each_gpu = [&] {
      Buffers buffers{};
      for (int gpu = 0; Address & buffer : buffers) buffer = rig.zeros(words, gpu++);
      return buffers;
    };
    return [&rig, peers = std::array{on_each_gpu(), on_each_gpu()},
            outputs = on_each_gpu()](unsigned call) {
      for (int gpu = 0; const Address out : outputs) {
        rig.launch_on(gpu, "all_reduce", blocks_of(8, 256), peers, out, gpu, words / 4, call);
        ++gpu;
      }
    };
  });
}

void with_and_without_weak_memory(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("weak_memory")->Arg(0)->Arg(1)->Unit(benchmark::kMillisecond);
}

BENCHMARK(arithmetic)->Apply(with_and_without_weak_memory);
BENCHMARK(add_arrays)->Apply(with_and_without_weak_memory);
BENCHMARK(all_reduce)->Apply(with_and_without_weak_memory);

}  // namespace
}  // namespace lockstep::sim

BENCHMARK_MAIN();
