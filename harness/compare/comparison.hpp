#pragma once

#include "harness/compare/change.hpp"
#include "harness/results/speed_results.hpp"

namespace lockstep {

/// The comparison of one sweep, or of one training configuration.
struct ComparedRun {
  std::string target{};
  std::string description{};
  /// The new run's sweep, without its measurements. Training has none.
  std::optional<Sweep> sweep{};
  std::vector<ComparedSize> sizes{};
  /// The geometric mean over `sizes_in_whole` of the sizes, if there are several.
  std::optional<ComparedSize> whole{};
  std::size_t sizes_in_whole = 0;
};

enum class Conclusion { no_regression, failed, inconclusive };
const Spellings& spellings(Conclusion);

/// What `compare` or `bench --against` has found.
struct Comparison {
  ComparisonRules rules{};
  std::string against{};  ///< The old target, if it was timed side by side with the new.
  std::vector<ComparedRun> runs{};
  std::vector<std::string> wrong{};  ///< The names of the new run's series that have wrong results.
  std::vector<std::string> missing{};  ///< What the baselines have and the new run lacks.
  std::vector<std::string> warnings{};
  bool cut_off = false;               ///< Whether the new run is marked as incomplete.
  bool compared_with_itself = false;  ///< Whether the only baseline given was the new run itself.

  /// Counts the sizes with this change, or all sizes if none is given.
  std::size_t count(std::optional<Change> change = {}) const;
  std::size_t slower_sweeps() const;
  /// Counts the sizes that are not flagged, but at which the rules' resolution is not ruled out.
  std::size_t undecided() const;
  Conclusion conclusion(bool strict) const;
  int exit_code(bool strict) const;
};

}  // namespace lockstep
