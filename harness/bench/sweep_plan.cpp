#include "harness/bench/sweep_plan.hpp"

#include <numeric>

#include <fmt/core.h>

#include "properties/cases/limits.hpp"

namespace lockstep {

std::vector<Call> SweepPlan::kinds_of_call(int ranks) const {
  std::vector<Call> all;
  for (const Collective collective : collectives) {
    const int first_root = is_rooted(collective) ? root.value_or(0) : 0;
    const int last_root = is_rooted(collective) ? root.value_or(ranks - 1) : 0;
    for (const DType dtype : dtypes) {
      for (const Op op : reduces(collective) ? ops : std::vector{Op::sum}) {
        for (int each = first_root; each <= last_root; ++each) {
          all.push_back({.collective = collective,
                         .type = {dtype},
                         .op = op,
                         .root = each,
                         .layout = {.input_offset = offset, .output_offset = offset}});
        }
      }
    }
  }
  return all;
}

/// Users' baselines of reduce-scatter and all-gather have sizes that are rounded only to elements.
std::size_t SweepPlan::share_bytes_of(Collective collective) const {
  if (larger_buffer_chunks(collective, 2) == 1) return 1;
  return share_bytes.value_or(collective > Collective::broadcast ? nccl_tests_share_bytes : 1);
}

/// Each size must suit both placements, and in place is the stricter.
std::size_t SweepPlan::step_for(Call call, const CallLimits& limits) const {
  call.in_place = contains(placements, true);
  const CallLimits shares{.size_multiple = share_bytes_of(call.collective)};
  return std::lcm(count_step(call, limits), shares.count_step(call.type.dtype));
}

std::size_t SweepPlan::least_count(const Call& call, const CallLimits& limits) const {
  const std::size_t step = step_for(call, limits);
  return std::max((limits.min_count + step - 1) / step * step, step);
}

std::vector<std::size_t> SweepPlan::counts_for(Call call, int ranks,
                                               const CallLimits& limits) const {
  call.count = 1;
  const std::size_t step = step_for(call, limits);
  std::vector<std::size_t> counts;
  for (const std::uint64_t size : sizes) {
    const std::size_t count = size / call.bytes(ranks) / step * step;
    if (count >= least_count(call, limits) && (counts.empty() || count != counts.back()))
      counts.push_back(count);
  }
  return counts;
}

CallStyle SweepPlan::style_for(const Capabilities& capabilities) const {
  CallStyle own = style;
  if (!capabilities.registers) own.registration = Registration::none;
  if (capabilities.on_gpu) return own;
  own.graph_launches = 0;
  // On the host, every call has ended when it returns.
  if (own.blocking == Blocking::each_call) own.blocking = Blocking::never;
  return own;
}

std::string SweepPlan::flags_for(const Capabilities& capabilities) const {
  std::vector<std::string> words;
  const auto add = [&](char flag, auto value, auto usual) {
    if (value != usual)
      words.push_back(fmt::format("-{} {}", flag, static_cast<std::size_t>(value)));
  };
  const CallStyle own = style_for(capabilities);
  add('a', over_ranks, OverRanks::slowest);
  add('m', own.group, 1U);
  add('u', offset, 0U);
  add('z', own.blocking, Blocking::never);
  add('G', own.graph_launches, 0U);
  add('R', own.registration, Registration::none);
  return joined(words, " ");
}

}  // namespace lockstep
