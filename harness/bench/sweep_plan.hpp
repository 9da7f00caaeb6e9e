#pragma once

#include "collectives/core/call_style.hpp"
#include "harness/results/over_ranks.hpp"
#include "properties/cases/case.hpp"

// What a benchmark of collectives is asked to time, and the calls that follow from it.
namespace lockstep {

struct SweepPlan {
  std::vector<Collective> collectives{Collective::all_reduce};
  /// The user has asked for "all", so a collective that a target or the sizes rule out is no gap.
  bool any_collective = false;
  std::vector<DType> dtypes{DType::f32};
  std::vector<Op> ops{Op::sum};
  std::vector<bool> placements{false, true};  ///< True for in place.
  /// The sizes in bytes, ascending. Each is rounded down to a whole number of elements.
  std::vector<std::uint64_t> sizes{};
  /// A rank's share is rounded down to a multiple of this. If it is empty, `share_bytes_of` says.
  std::optional<std::size_t> share_bytes{};
  std::optional<int> root = 0;  ///< If it is empty, every rank gets a sweep as the root.
  std::size_t offset = 0;       ///< The buffers start this many elements after an aligned address.
  /// The groups of calls in a batch; empty to calibrate it.
  std::optional<std::size_t> calls{};
  std::optional<std::size_t> warmup_calls{};
  CallStyle style{};
  OverRanks over_ranks = OverRanks::slowest;
  std::optional<double> link_bandwidth{};
  bool bare_loop = false;
  bool local_add = false;
  std::uint64_t seed = 1;

  /// Returns one call for each sweep, with no count or placement yet.
  std::vector<Call> kinds_of_call(int ranks) const;
  /// Returns the different counts that the sizes give within the limits, in ascending order.
  std::vector<std::size_t> counts_for(Call call, int ranks, const CallLimits& limits) const;
  /// The smallest count that may be timed.
  std::size_t least_count(const Call& call, const CallLimits& limits) const;
  /// Returns the part of `style` that means something to this target.
  CallStyle style_for(const Capabilities& capabilities) const;
  /// Returns the flags that make this target's times differ from a default run's, such as "-m 4".
  std::string flags_for(const Capabilities& capabilities) const;

 private:
  std::size_t share_bytes_of(Collective collective) const;
  std::size_t step_for(Call call, const CallLimits& limits) const;
};

/// nccl-tests rounds each rank's share down to a multiple of this.
constexpr std::size_t nccl_tests_share_bytes = 16;

}  // namespace lockstep
