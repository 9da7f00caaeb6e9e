#include "collectives/causes/cause.hpp"

namespace lockstep {
namespace {

// The rows are written as a switch, so that a cause without one does not compile.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"
constexpr CauseInfo cause_row(Cause cause) {
  using enum Property;
  switch (cause) {
    case Cause::wrong_value: return {.name = "wrong-value", .property = result, .generic = true};
    case Cause::special_value:
      return {.name = "special-value", .property = result, .generic = true};
    case Cause::unwritten: return {"unwritten", result};
    case Cause::missing_input: return {"missing-input", result};
    case Cause::doubled_input: return {"doubled-input", result};
    case Cause::misplaced_data: return {"misplaced-data", result};
    case Cause::stale_data: return {"stale-data", result};
    case Cause::wrong_operator: return {"wrong-operator", result};
    case Cause::lost_precision: return {"lost-precision", result};
    case Cause::compared_as_signed:
      return {.name = "compared-as-signed", .property = result, .stable = true};
    case Cause::compared_as_unsigned:
      return {.name = "compared-as-unsigned", .property = result, .stable = true};
    case Cause::overflow: return {"overflow", result};
    case Cause::flushed_subnormal: return {"flushed-subnormal", result};
    case Cause::ranks_differ:
      return {.name = "ranks-differ", .property = replica_identity, .generic = true};
    case Cause::varies: return {.name = "varies", .property = repeatability, .generic = true};

    case Cause::wrong_tie: return {"wrong-tie", result};
    case Cause::wrong_order: return {"wrong-order", result};
    case Cause::wrong_gain: return {"wrong-gain", result};
    case Cause::wrong_scale: return {"wrong-scale", result};
    case Cause::stale_scale: return {"stale-scale", result};
    case Cause::clipped_outlier: return {"clipped-outlier", result};
    case Cause::zero_block: return {"zero-block", result};
    case Cause::constant_block: return {"constant-block", result};
    case Cause::short_block: return {"short-block", result};
    case Cause::sign_dependent: return {"sign-dependent", result};
    case Cause::biased_rounding: return {"biased-rounding", result};
    case Cause::lost_nan: return {"lost-nan", result};
    case Cause::values_too_small: return {"values-too-small", result};
    case Cause::values_too_large: return {"values-too-large", result};

    case Cause::not_as_claimed: return {"not-as-claimed", traffic};
    case Cause::above_limit: return {"above-limit", traffic};
    case Cause::input_changed: return {"input-changed", memory};
    case Cause::out_of_bounds:
      return {.name = "out-of-bounds", .property = memory, .corrupts_memory = true};
    case Cause::illegal_access:
      return {
          .name = "illegal-access", .property = memory, .needs_restart = true, .no_output = true};

    case Cause::wrote_gap: return {"wrote-gap", memory};
    case Cause::wrote_unused_output: return {"wrote-unused-output", memory};
    case Cause::heap_overrun:
      return {.name = "heap-overrun", .property = memory, .corrupts_memory = true};
    case Cause::use_after_free:
      return {.name = "use-after-free", .property = memory, .corrupts_memory = true};
    case Cause::bad_free: return {"bad-free", memory};
    case Cause::sanitizer_report: return {"sanitizer-report", memory};
    case Cause::resource_leak: return {"resource-leak", memory};
    case Cause::misaligned_access:
      return {.name = "misaligned-access",
              .property = memory,
              .needs_restart = true,
              .no_output = true};
    case Cause::uninitialised_read: return {"uninitialised-read", memory};
    case Cause::needs_assumption: return {"needs-assumption", memory};

    case Cause::hang:
      return {.name = "hang", .property = termination, .needs_restart = true, .no_output = true};
    case Cause::crash:
      return {.name = "crash", .property = termination, .needs_restart = true, .no_output = true};
    case Cause::exit:
      return {.name = "exit", .property = termination, .needs_restart = true, .no_output = true};
    case Cause::vanished:
      return {
          .name = "vanished", .property = termination, .needs_restart = true, .no_output = true};

    case Cause::error_returned:
      return {
          .name = "error-returned", .property = protocol, .needs_restart = true, .no_output = true};
    case Cause::mpi_error:
      return {.name = "mpi-error", .property = protocol, .needs_restart = true, .no_output = true};
    case Cause::nccl_error_dropped: return {"nccl-error-dropped", protocol};
    case Cause::declined_but_supported: return {"declined-but-supported", protocol};
    case Cause::unreceived_message:
      return {.name = "unreceived-message",
              .property = protocol,
              .needs_restart = true,
              .affects_transfers = true};
    case Cause::leaked_request:
      return {.name = "leaked-request", .property = protocol, .affects_transfers = true};
    case Cause::request_left_open:
      return {.name = "request-left-open", .property = protocol, .affects_transfers = true};
    case Cause::freed_receive:
      return {.name = "freed-receive", .property = protocol, .affects_transfers = true};
    case Cause::buffer_in_flight:
      return {.name = "buffer-in-flight", .property = protocol, .affects_transfers = true};

    case Cause::request_not_set: return {"request-not-set", protocol};
    case Cause::undefined_data: return {"undefined-data", result};
    case Cause::race: return {"race", memory};
    case Cause::flag_lowered: return {"flag-lowered", memory};
    case Cause::deadlock: return {"deadlock", termination};
    case Cause::deadlock_at_large_sizes: return {"deadlock-at-large-sizes", termination};
    case Cause::unmatched_transfer: return {"unmatched-transfer", termination};
    case Cause::bad_dependency: return {"bad-dependency", termination};
    case Cause::lengths_differ: return {"lengths-differ", protocol};
    case Cause::no_such_peer: return {"no-such-peer", protocol};
    case Cause::shared_connection: return {"shared-connection", protocol};
    case Cause::unstable_schedule: return {"unstable-schedule", protocol};
    case Cause::beyond_runtime_limits: return {"beyond-runtime-limits", protocol};
    case Cause::steps_not_as_claimed: return {"steps-not-as-claimed", traffic};

    case Cause::wrong_gradient:
      return {.name = "wrong-gradient", .property = gradient_equivalence, .generic = true};
    case Cause::missing_world_scale: return {"missing-world-scale", gradient_equivalence};
    case Cause::missing_accumulation_scale:
      return {"missing-accumulation-scale", gradient_equivalence};
    case Cause::divided_twice: return {"divided-twice", gradient_equivalence};
    case Cause::clipped_before_reduction: return {"clipped-before-reduction", gradient_equivalence};
    case Cause::plain_mean: return {"plain-mean", shard_weighting};
    case Cause::short_last_window: return {"short-last-window", shard_weighting};
    case Cause::counted_padding: return {"counted-padding", shard_weighting};
    case Cause::empty_rank_nan: return {"empty-rank-nan", shard_weighting};
    case Cause::wrong_initial_weights:
      return {.name = "wrong-initial-weights", .property = training_equivalence, .generic = true};
    case Cause::wrong_rows:
      return {.name = "wrong-rows", .property = training_equivalence, .generic = true};
    case Cause::wrong_loss:
      return {.name = "wrong-loss", .property = training_equivalence, .generic = true};
    case Cause::wrong_norm:
      return {.name = "wrong-norm", .property = training_equivalence, .generic = true};
    case Cause::wrong_update:
      return {.name = "wrong-update", .property = training_equivalence, .generic = true};
    case Cause::no_initial_broadcast: return {"no-initial-broadcast", training_equivalence};
    case Cause::no_sampler: return {"no-sampler", training_equivalence};
    case Cause::no_new_shuffle: return {"no-new-shuffle", training_equivalence};
    case Cause::clipped_by_shard_norm: return {"clipped-by-shard-norm", training_equivalence};
    case Cause::skipped_update: return {"skipped-update", training_equivalence};
    case Cause::unsynchronised_unused_parameter:
      return {"unsynchronised-unused-parameter", training_equivalence};
    case Cause::ended_early: return {"ended-early", training_equivalence};
    case Cause::synchronised_every_micro_batch: return {"synchronised-every-micro-batch", traffic};

    case Cause::unwrapped_model: return {"unwrapped-model", replica_identity};
    case Cause::ended_under_no_sync: return {"ended-under-no-sync", replica_identity};
    case Cause::gradient_not_reduced: return {"gradient-not-reduced", replica_identity};
    case Cause::learning_rates_differ: return {"learning-rates-differ", replica_identity};
    case Cause::wrong_shard_weights: return {"wrong-shard-weights", shard_weighting};
    case Cause::duplicate_samples: return {"duplicate-samples", training_equivalence};
    case Cause::unused_samples: return {"unused-samples", training_equivalence};
    case Cause::reduced_twice: return {"reduced-twice", traffic};
    case Cause::collectives_differ: return {"collectives-differ", protocol};
  }
  return {};
}
#pragma GCC diagnostic pop

const std::vector<CauseInfo>& cause_table() {
  static const std::vector<CauseInfo> table = [] {
    std::vector<CauseInfo> rows;
    while (cause_row(static_cast<Cause>(rows.size())).name != nullptr)
      rows.push_back(cause_row(static_cast<Cause>(rows.size())));
    return rows;
  }();
  return table;
}

}  // namespace

const CauseInfo& info_of(Cause cause) { return cause_table().at(static_cast<std::size_t>(cause)); }

const Spellings& spellings(Cause) {
  static const Spellings known = [] {
    Spellings all{"cause", {}};
    for (const CauseInfo& row : cause_table()) all.names.emplace_back(row.name);
    return all;
  }();
  return known;
}

}  // namespace lockstep
