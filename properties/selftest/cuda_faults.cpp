#include "properties/selftest/cuda_faults.hpp"

namespace lockstep {
namespace {

using enum Property;

/// A race can give a rank data that is missing, old or too new, and each of those diagnoses is
/// true. `evidence` is text that the finding must contain, such as the ordering that is missing.
Planted wrong_data(std::string name, std::string summary, std::string evidence) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .property = result,
          .other_causes = {"missing-input", "stale-data", "misplaced-data"},
          .evidence = std::move(evidence)};
}

Planted deadlock(std::string name, std::string summary, std::string evidence = "polls") {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .property = termination,
          .cause = "deadlock",
          .evidence = std::move(evidence)};
}

constexpr const char* a_race = "a race on";
constexpr const char* no_release = "no release at system scope";
constexpr const char* no_acquire = "an acquire is missing";
constexpr const char* no_block_barrier = "__syncthreads()";

}  // namespace

std::vector<Planted> cuda_faults() {
  std::vector<Planted> faults{
      // These are mistakes that published libraries have made.
      wrong_data("cuda-early-signal", "signals before the whole block has written", a_race),
      wrong_data("cuda-no-end-barrier", "rewrites its buffer while peers still read it", " launch"),
      deadlock("cuda-unordered-reset", "resets a flag that a peer may have raised again"),
      deadlock("cuda-byte-flags", "reads and clears its peers' byte flags as one word"),
      wrong_data("cuda-overwrites-input", "in place, overwrites an input that it has yet to send",
                 no_block_barrier)
          .with_other_causes({"doubled-input"}),
      wrong_data("cuda-epoch-from-host", "counts its epoch on the host, where a graph freezes it",
                 a_race)
          .in_graphs(),
      deadlock("cuda-subnormal-sentinel", "flushes a negative subnormal into the sentinel"),
      {"cuda-misaligned-vector", "uses vectors on buffers that may not be aligned", memory,
       "misaligned-access", "16 bytes"},
      deadlock("cuda-flags-zeroed-late", "zeroes its flags when peers can already signal",
               "memset"),
      wrong_data("cuda-flags-overlap", "lays its flags out by a grid size that changes", a_race),
      {"cuda-own-rank-first", "each rank starts its sum from itself", replica_identity,
       "ranks-differ"},

      // These leave out some of the ordering between ranks.
      wrong_data("cuda-relaxed-signal", "raises its flag with no release", no_release),
      wrong_data("cuda-relaxed-wait", "polls flags with no acquire", no_acquire),
      wrong_data("cuda-device-scope-flag", "releases and acquires only within its own GPU",
                 "system scope"),
      wrong_data("cuda-device-scope-fence", "fences only within its own GPU", no_release),
      wrong_data("cuda-device-scope-wait", "acquires its flag only within its own GPU",
                 "the flag's load has less than the system scope"),
      wrong_data("cuda-no-fence-after-wait", "fences before it signals, but not after it waits",
                 no_acquire),
      wrong_data("cuda-early-read", "reads while other threads of the block still wait", a_race),
      wrong_data("cuda-only-first-block-waits", "synchronises only its first block with its peers",
                 a_race),
      // The flags of its last barrier can order the early read before the write that it misses.
      wrong_data("cuda-large-sizes-race", "lacks a barrier in its kernel for large sizes", ""),
      wrong_data("cuda-read-only-load", "reads peers' fresh data through the read-only cache",
                 "ld.global.nc"),

      // These misuse their flags or their sentinel.
      deadlock("cuda-flags-never-zeroed", "takes fresh memory to hold zeros",
               "which nothing has written"),
      // Rubbish makes a swap wait for the zeros, so this fails only if fresh memory holds zeros.
      deadlock("cuda-swaps-zeroed-late", "zeroes its flags when peers can already swap them",
               "memset"),
      deadlock("cuda-non-volatile-spin", "polls a flag with a plain load",
               "a loop that reads nothing"),
      wrong_data("cuda-wait-gives-up", "stops waiting after 4,096 polls, and goes on", ""),
      deadlock("cuda-epoch-wraps", "sends only 8 bits of its epoch, which last 127 calls"),
      wrong_data("cuda-wide-packet", "has one flag for a packet of 16 bytes", "a torn read"),
      deadlock("cuda-two-sentinel-buffers", "empties a buffer that a peer may be filling"),
      deadlock("cuda-sends-sentinel", "sends -0.0, which marks an empty slot", "holds 0x80000000"),

      // These go wrong within one block or cluster.
      wrong_data("cuda-shared-read-early", "reads shared memory before other warps have written",
                 "shared variable"),
      wrong_data("cuda-shared-reused-early", "rewrites shared memory that other warps still read",
                 no_block_barrier),
      wrong_data("cuda-no-cluster-barrier", "reads another block's shared memory too early",
                 "shared variable"),
      deadlock("cuda-divergent-barrier", "waits at a block barrier that some warps skip",
               "waits at a barrier"),
      {"cuda-failing-assert", "asserts that it has a thread for every element", termination,
       "crash", "job.count <= grid_threads()"},

      // These get an index wrong.
      {"cuda-reads-past-end", "reads one element past the end of the input", memory,
       "out-of-bounds", "of the input"},
      {"cuda-writes-past-end", "writes one element past the end of the output", memory,
       "out-of-bounds", "of the output"},
      {"cuda-misaligned-chunk", "starts a chunk in the middle of a vector", memory,
       "misaligned-access", "16 bytes"},
      {"cuda-lost-tail", "leaves out the elements after the last whole vector", result,
       "unwritten"},

      // These leave out some of the ordering between kernels and copies.
      wrong_data("cuda-default-stream", "launches on the default stream, whatever it is given",
                 a_race)
          .with_other_causes({"unwritten"}),
      wrong_data("cuda-no-dependency-wait", "starts early, and never waits for the kernel before",
                 a_race),
      wrong_data("cuda-no-fork-wait", "starts on a second stream before its input is ready",
                 a_race),
      wrong_data("cuda-no-join-wait", "takes a second stream's result before it is ready", a_race)};
  for (Planted& fault : faults) fault.kind = Planted::Kind::in_cuda;
  return faults;
}

const std::vector<std::string>& sound_cuda_kernels() {
  static const std::vector<std::string> names{
      "sound-cuda-release-acquire",  "sound-cuda-fences",           "sound-cuda-volatile-flags",
      "sound-cuda-compare-and-swap", "sound-cuda-reset-flags",      "sound-cuda-packets",
      "sound-cuda-sentinel",         "sound-cuda-two-shot",         "sound-cuda-shuffles",
      "sound-cuda-clusters",         "sound-cuda-dependent-launch", "sound-cuda-second-stream"};
  return names;
}

}  // namespace lockstep
