#pragma once

namespace lockstep::planted {

/// The one mistake that turns a sound all-reduce into a faulty one. It is a template argument, so
/// the PTX of a sound kernel holds none of the faulty code. cuda_faults.cpp describes each mistake.
enum class Mistake {
  none,

  // In a barrier between ranks.
  early_signal,
  early_read,
  relaxed_signal,
  relaxed_wait,
  device_scope_flag,
  device_scope_fence,
  device_scope_wait,
  no_fence_after_wait,
  only_first_block_waits,
  non_volatile_spin,
  wait_gives_up,
  epoch_wraps,
  epoch_from_host,
  flags_overlap,
  unordered_reset,

  // In a one-shot kernel.
  no_end_barrier,
  own_rank_first,
  read_only_load,
  reads_past_end,
  writes_past_end,
  failing_assert,

  // In the order of the work on streams.
  default_stream,
  no_dependency_wait,
  no_fork_wait,
  no_join_wait,

  // In the two-shot kernel.
  misaligned_chunk,
  no_middle_barrier,

  // In the use of shared memory.
  tile_read_early,
  tile_reused_early,

  // In a kernel that polls its data.
  overwrites_input,
  divergent_barrier,
  wide_packet,
  two_buffers,
  sends_sentinel,
  flushes_subnormal
};

}  // namespace lockstep::planted
