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
  /// Once the check `has_failed`, no guess can change its verdict. Whole ranges of sizes are then
  /// set aside, and so are calls that resemble failures which follow no pattern.
  void record(const Case& tried, const Symptom& symptom, const CompletedCalls& completed,
              bool has_failed);
  bool avoids(const Case& tried) const;

 private:
  /// A set of calls: all those that can be put together from the values in its members.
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
    /// The counts that have failed, for each world and layout, and for small and large calls apart.
    std::map<std::tuple<int, Nodes, bool>, std::set<std::size_t>> worlds;
    /// After this many counts have failed in a world, those of other worlds are assumed to fail
    /// too.
    std::size_t counts_to_cover_a_world = SIZE_MAX;
  };

  /// The failures of one kind.
  struct Fault {
    Symptom symptom;
    std::vector<Region> regions{};
    Region everywhere_seen{};
    std::map<int, int> outliers{};  ///< For each world, how many failures fitted no region.
  };

  std::vector<Fault> faults_;
};

}  // namespace lockstep
