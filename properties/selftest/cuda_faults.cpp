#include "properties/selftest/cuda_faults.hpp"

namespace lockstep {

std::vector<Planted> cuda_faults() {
  using enum Property;
  std::vector<Planted> faults{
      // These are mistakes that published libraries have made.
      {"cuda-early-signal", "signals before the whole block has written", result},
      {"cuda-no-end-barrier", "rewrites its buffer while peers still read it", result},
      {"cuda-unordered-reset", "resets a flag that a peer may have raised again", termination},
      {"cuda-byte-flags", "reads and clears its peers' byte flags as one word", termination},
      {"cuda-overwrites-input", "in place, overwrites an input that it has yet to send", result},
      // This one is right unless its calls are replayed from a graph, so it needs --graphs.
      {"cuda-epoch-from-host", "counts its epoch on the host, where a graph freezes it", result},
      {"cuda-subnormal-sentinel", "flushes a negative subnormal into the sentinel", termination},
      {"cuda-misaligned-vector", "uses vectors on buffers that may not be aligned", memory},
      {"cuda-flags-zeroed-late", "zeroes its flags when peers can already signal", termination},
      {"cuda-flags-overlap", "lays its flags out by a grid size that changes", result},
      {"cuda-own-rank-first", "each rank starts its sum from itself", replica_identity},

      // These leave out some of the ordering between ranks.
      {"cuda-relaxed-signal", "raises its flag with no release", result},
      {"cuda-relaxed-wait", "polls flags with no acquire", result},
      {"cuda-device-scope-flag", "releases and acquires only within its own GPU", result},
      {"cuda-device-scope-fence", "fences only within its own GPU", result},
      {"cuda-no-fence-after-wait", "fences before it signals, but not after it waits", result},
      {"cuda-early-read", "reads while other threads of the block still wait", result},
      {"cuda-only-first-block-waits", "synchronises only its first block with its peers", result},
      {"cuda-large-sizes-race", "lacks a barrier in its kernel for large sizes", result},
      {"cuda-read-only-load", "reads peers' fresh data through the read-only cache", result},

      // These misuse their flags or their sentinel.
      {"cuda-flags-never-zeroed", "takes fresh memory to hold zeros", termination},
      {"cuda-non-volatile-spin", "polls a flag with a plain load", termination},
      {"cuda-wait-gives-up", "stops waiting after 4,096 polls, and goes on", result},
      {"cuda-epoch-wraps", "sends only 8 bits of its epoch, which last 127 calls", termination},
      {"cuda-wide-packet", "has one flag for a packet of 16 bytes", result},
      {"cuda-two-sentinel-buffers", "empties a buffer that a peer may be filling", termination},
      {"cuda-sends-sentinel", "sends -0.0, which marks an empty slot", termination},

      // These go wrong within one block or cluster.
      {"cuda-shared-read-early", "reads shared memory before other warps have written", result},
      {"cuda-shared-reused-early", "rewrites shared memory that other warps still read", result},
      {"cuda-no-cluster-barrier", "reads another block's shared memory too early", result},
      {"cuda-divergent-barrier", "waits at a block barrier that some warps skip", termination},
      {"cuda-failing-assert", "asserts that it has a thread for every element", protocol},

      // These get an index wrong.
      {"cuda-reads-past-end", "reads one element past the end of the input", memory},
      {"cuda-writes-past-end", "writes one element past the end of the output", memory},
      {"cuda-misaligned-chunk", "starts a chunk in the middle of a vector", memory},
      {"cuda-lost-tail", "leaves out the elements after the last whole vector", result},

      // These leave out some of the ordering between kernels and copies.
      {"cuda-default-stream", "launches on the default stream, whatever it is given", result},
      {"cuda-no-dependency-wait", "starts early, and never waits for the kernel before", result},
      {"cuda-no-fork-wait", "starts on a second stream before its input is ready", result},
      {"cuda-no-join-wait", "takes a second stream's result before it is ready", result}};
  for (Planted& fault : faults) fault.is_race = true;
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
