#pragma once

#include "properties/cases/call_profile.hpp"

namespace lockstep {

/// Each hang, crash or error costs a launch. This learns which cases would only repeat one, so that
/// the check can set them aside and go on looking for other faults.
///
/// A call is set aside only if each thing about it (its world, type, operator, conditions and
/// roughly its size) has been seen in such a failure, and no call of that description has
/// completed.
class Quarantine {
 public:
  /// `boldly` is for a check that has already failed, so that no guess can change its verdict.
  /// Whole ranges of sizes are then set aside, and so are the likes of failures that follow no
  /// pattern.
  void record(const Case& tried, const Symptom& symptom, const CompletedCalls& completed,
              bool boldly);
  bool avoids(const Case& tried) const;

 private:
  /// The calls that combine any of these values.
  struct Region {
    /// How far a failure is taken to reach beyond its own count.
    enum class Reach { own_count, between_failures, far };

    void add(const CallProfile& failed, Reach reach);
    bool holds(const CallProfile& call) const;

    std::set<bool> training;
    std::set<Collective> collectives;
    std::set<DType> dtypes;
    std::set<Op> ops;
    unsigned conditions_in_all = ~0U;
    unsigned conditions_in_any = 0;
    std::set<std::size_t> counts;
    std::vector<std::pair<std::size_t, std::size_t>> count_ranges;
    /// By world, and by whether the call is large: the counts that have failed there.
    std::map<std::pair<int, bool>, std::set<std::size_t>> worlds;
    std::size_t counts_to_cover_a_world = SIZE_MAX;
  };

  /// The failures of one kind.
  struct Fault {
    Symptom symptom;
    std::vector<Region> regions{};
    Region everywhere_seen{};
    std::map<int, int> surprises{};  ///< By world, the failures that fitted no region.
  };

  std::vector<Fault> faults_;
};

}  // namespace lockstep
