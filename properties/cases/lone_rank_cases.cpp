#include "properties/cases/lone_rank_cases.hpp"

#include "properties/cases/case_builder.hpp"

namespace lockstep {
namespace {

class LoneRankCaseBuilder : public CaseBuilder {
 public:
  using CaseBuilder::CaseBuilder;

  /// With one rank, a library only copies, unless the operator scales the input. For that it has a
  /// kernel that runs at no other time, and that shares the elements out among its blocks. One
  /// element beyond a power of two is the remainder that such a division most easily loses. It
  /// shows only out of place, since the factor is 1.
  void add_scaled_copies() {
    for (const Collective collective : supported_.collectives()) {
      if (!reduces(collective)) continue;
      turn_to(collective);
      for (const Reduction& reduction : choices_) {
        if (reduction.second != Op::avg && reduction.second != Op::mulsum) continue;
        for (const std::size_t bytes : {16 * kib, 512 * kib}) {
          add(Stage::sizes, {call(reduction, count_for(reduction, bytes) + 1, false)}, false);
          if (reduction.first != simplest().first) break;
        }
      }
    }
  }
};

}  // namespace

std::vector<PlannedCase> lone_rank_cases(const SupportedCases& supported) {
  LoneRankCaseBuilder builder(supported, 23);
  if (supported.world() == 1 && supported.capabilities().on_gpu) builder.add_scaled_copies();
  return builder.take();
}

}  // namespace lockstep
