#pragma once

#include <deque>

#include "harness/bench/bench_target.hpp"

namespace lockstep {

struct SweepPlan {
  std::vector<Collective> collectives{Collective::all_reduce};
  std::vector<DType> dtypes{DType::f32};
  std::vector<Op> ops{Op::sum};
  std::vector<bool> placements{false, true};  ///< True for in place.
  /// The sizes in bytes, ascending. Each is rounded down to a whole number of elements.
  std::vector<std::uint64_t> sizes{};
  int root = 0;
  std::optional<std::size_t> calls{};  ///< The calls in a batch; empty to calibrate it.
  std::optional<std::size_t> warmup_calls{};
  std::optional<double> link_bandwidth{};
  bool bare_loop = false;
  bool local_add = false;
  std::uint64_t seed = 1;
};

/// Times every target at one world size. Each repetition has fresh workers, and within it the
/// targets take turns at each size. If this throws, `results` has what was measured until then.
void bench_collectives(std::deque<BenchTarget>& bench_targets, const SweepPlan& plan, int ranks,
                       std::size_t repetitions, SpeedResults& results,
                       const BenchProgress& progress);

}  // namespace lockstep
