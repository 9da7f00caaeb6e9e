#pragma once

#include "harness/compare/series.hpp"
#include "harness/results/revision.hpp"

namespace lockstep {

struct DatedResults {
  NamedResults run;
  Revision revision;
  std::string time;  ///< As in a results file, so that the texts sort as the times do.
};

/// The times of one sweep or training step over several commits, on one branch and kind of machine.
struct History {
  struct Point {
    std::size_t step;  ///< An index into `steps`.
    double seconds;
    /// The comparison with the runs since the last change. A size's first point has none.
    std::optional<ComparedSize> compared{};

    bool is_change() const {
      return compared && (compared->change == Change::slower || compared->change == Change::faster);
    }
  };

  std::string title{};
  bool imported = false;
  std::vector<std::string> files{};  ///< Oldest first.
  /// The commits in the order in which they were timed. A run that has none is named by its time.
  std::vector<std::string> steps{};
  std::map<SizeKey, std::vector<Point>> sizes{};
};

/// Returns a history of each series that was timed at two commits, or in three runs.
std::vector<History> histories_of(std::vector<DatedResults> runs, const ComparisonRules& rules);

}  // namespace lockstep
