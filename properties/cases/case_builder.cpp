#include "properties/cases/case_builder.hpp"

#include <algorithm>

namespace lockstep {

CaseBuilder::CaseBuilder(const SupportedCases& supported, std::uint64_t stream)
    : supported_(supported),
      world_(static_cast<std::size_t>(supported.world())),
      random_(supported.scope().seed, stream << 32 | world_),
      turn_(random_.up_to(1000)) {}

void CaseBuilder::turn_to(Collective collective) {
  collective_ = collective;
  choices_ = supported_.choices(collective);
}

Call CaseBuilder::call(Collective collective, const Reduction& reduction, std::size_t count,
                       bool in_place, Family family) {
  const bool has_only_exact_inputs =
      reduction.second > Op::avg ||
      (family == Family::rounding && !is_float(reduction.first.dtype));
  return {.collective = collective,
          .type = reduction.first,
          .op = reduction.second,
          .count = count,
          .in_place = in_place,
          .root = is_rooted(collective) ? random_.between(0, supported_.world() - 1) : 0,
          .family = has_only_exact_inputs ? Family::exact : family,
          .seed = random_.up_to(UINT32_MAX),
          .layout = {.edge = random_.one_in(2) ? Edge::back : Edge::front}};
}

std::size_t CaseBuilder::count_for(const Reduction& reduction, std::size_t bytes) const {
  const std::size_t each =
      Call{.collective = collective_, .type = reduction.first}.bytes(supported_.world());
  return (bytes + each - 1) / each;
}

void CaseBuilder::add(Stage stage, std::vector<Call> calls, bool strict, bool delays) {
  const bool has_strict_mode = supported_.capabilities().strict_mode;
  cases_.push_back({stage,
                    {supported_.world(), std::move(calls), has_strict_mode && strict,
                     has_strict_mode && delays}});
}

const Reduction& CaseBuilder::next_sum() {
  const auto sums = std::count_if(choices_.begin(), choices_.end(), [&](const Reduction& r) {
    return r.second == simplest().second;
  });
  return choices_[turn_++ % static_cast<std::size_t>(sums)];
}

}  // namespace lockstep
