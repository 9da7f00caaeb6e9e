#pragma once

#include "collectives/support/random.hpp"
#include "properties/cases/sweep.hpp"

namespace lockstep {

/// Collects the cases for one world size, and makes the seeded choices that they have in common.
class CaseBuilder {
 public:
  /// Each list of cases has its own `stream` of random numbers, so adding to one changes no other.
  CaseBuilder(const SupportedCases& supported, std::uint64_t stream);

  std::vector<PlannedCase> take() { return std::move(cases_); }

 protected:
  static constexpr std::size_t kib = 1 << 10;
  static constexpr std::size_t mib = 1 << 20;

  /// Makes this the collective of the calls that follow.
  void turn_to(Collective collective);

  Call call(Collective collective, const Reduction& reduction, std::size_t count, bool in_place,
            Family family = Family::exact);
  Call call(const Reduction& reduction, std::size_t count, bool in_place,
            Family family = Family::exact) {
    return call(collective_, reduction, count, in_place, family);
  }
  /// Returns the smallest count that gives the larger buffer at least `bytes` bytes.
  std::size_t count_for(const Reduction& reduction, std::size_t bytes) const;

  void add(Stage stage, std::vector<Call> calls, bool strict, bool delays = false);
  void add(Stage stage, const Call& only) { add(stage, {only}, coin_flip(), random_.one_in(4)); }

  bool coin_flip() { return random_.one_in(2); }
  const Reduction& simplest() const { return choices_[0]; }
  /// Returns the next pair of type and operator, cycling through them all.
  const Reduction& next() { return choices_[turn_++ % choices_.size()]; }
  /// Like `next`, but keeps to sums if there are any, because a sum shows every lost or doubled
  /// input.
  const Reduction& next_sum();

  const SupportedCases& supported_;
  std::size_t world_;
  Random random_;
  Collective collective_ = Collective::all_reduce;
  std::vector<Reduction> choices_;
  std::vector<PlannedCase> cases_;

 private:
  std::size_t turn_;
};

}  // namespace lockstep
