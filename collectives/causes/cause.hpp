#pragma once

#include "collectives/causes/property.hpp"

namespace lockstep {

/// What went wrong, in a word. Results and known-findings files store the names, so a name never
/// changes. The numbers are not stored.
enum class Cause : std::uint8_t {
  // Wrong values, by their diagnosis.
  wrong_value,
  special_value,
  unwritten,
  missing_input,
  doubled_input,
  misplaced_data,
  stale_data,
  wrong_operator,
  lost_precision,
  compared_as_signed,
  compared_as_unsigned,
  overflow,
  flushed_subnormal,
  ranks_differ,
  varies,
  wrong_tie,
  wrong_order,
  // Mistakes of a codec. The last four are warnings.
  wrong_gain,
  wrong_scale,
  stale_scale,
  clipped_outlier,
  zero_block,
  constant_block,
  short_block,
  sign_dependent,
  biased_rounding,
  lost_nan,
  values_too_small,
  values_too_large,
  // Traffic and memory.
  not_as_claimed,
  above_limit,
  input_changed,
  out_of_bounds,
  illegal_access,
  wrote_gap,
  wrote_unused_output,
  // The target's own memory.
  heap_overrun,
  use_after_free,
  bad_free,
  sanitizer_report,
  resource_leak,
  // Only simulated GPUs show these.
  misaligned_access,
  uninitialised_read,
  needs_assumption,
  // Calls that do not return.
  hang,
  crash,
  exit,
  vanished,
  // Errors, and misuse of the transport.
  error_returned,
  mpi_error,
  nccl_error_dropped,
  declined_but_supported,
  unreceived_message,
  leaked_request,
  request_left_open,
  freed_receive,
  buffer_in_flight,
  request_not_set,
  // The prover finds these. Simulated GPUs show `race` and `deadlock` too.
  undefined_data,
  race,
  flag_lowered,
  deadlock,
  deadlock_at_large_sizes,
  unmatched_transfer,
  bad_dependency,
  lengths_differ,
  no_such_peer,
  shared_connection,
  unstable_schedule,
  beyond_runtime_limits,
  steps_not_as_claimed,
  // Training.
  wrong_gradient,
  missing_world_scale,
  missing_accumulation_scale,
  divided_twice,
  clipped_before_reduction,
  plain_mean,
  short_last_window,
  counted_padding,
  empty_rank_nan,
  wrong_initial_weights,
  wrong_rows,
  wrong_loss,
  wrong_norm,
  wrong_update,
  no_initial_broadcast,
  no_sampler,
  no_new_shuffle,
  clipped_by_shard_norm,
  skipped_update,
  unsynchronised_unused_parameter,
  ended_early,
  synchronised_every_micro_batch,
  // Only users' own training scripts show these.
  unwrapped_model,
  ended_under_no_sync,
  gradient_not_reduced,
  learning_rates_differ,
  wrong_shard_weights,
  duplicate_samples,
  unused_samples,
  reduced_twice,
  collectives_differ,
};

/// The description of one cause.
struct CauseInfo {
  const char* name = nullptr;
  /// The property that it breaks. In training, a mistake that only some ranks make breaks replica
  /// identity instead.
  Property property = Property::result;
  bool needs_restart = false;  ///< The workers cannot be trusted afterwards, and are replaced.
  bool no_output = false;      ///< The call did not finish, so it has no output to judge.
  /// It says only that a value is wrong, and names no mistake.
  bool generic = false;
  /// Every failure of such a fault gets this diagnosis, with any seed and even before shrinking.
  bool stable = false;
  /// The target wrote to memory that is not its own, so it may crash or hang later.
  bool corrupts_memory = false;
  /// A transfer may carry the wrong data, or be matched with the wrong one.
  bool affects_transfers = false;
};

constexpr bool is_about_range(Cause cause) {
  return cause == Cause::values_too_small || cause == Cause::values_too_large;
}

const CauseInfo& info_of(Cause cause);
const Spellings& spellings(Cause);

}  // namespace lockstep
