#pragma once

#include <string>
#include <vector>

namespace lockstep {

/// What a spelling on the command line stands for.
struct Target {
  enum class Kind { schedule, schedule_on_mpi, mpi_library, mpi_function, plugin, sabotage };

  std::string spelling{};
  Kind kind = Kind::schedule;
  std::string name{};     ///< Of the algorithm, function, plug-in target or sabotage.
  std::string library{};  ///< The path of a function's or plug-in's library, or of a schedule file.
  std::string mistake{};  ///< A planted one, for the trainers.

  bool uses_mpi() const {
    return kind == Kind::schedule_on_mpi || kind == Kind::mpi_library || kind == Kind::mpi_function;
  }
  /// A plug-in counts as a black box until it has been loaded.
  bool has_schedule() const { return kind == Kind::schedule || kind == Kind::schedule_on_mpi; }
  /// Fit for a file name.
  std::string slug() const;
};

/// Throws UsageError for a spelling that is wrong, and EnvironmentError for one that this build
/// cannot run. `mpi` is the flavour, for planted MPI faults.
Target parse_target(const std::string& spelling, const std::string& mpi);

inline bool is_schedule_file(const std::string& path) {
  return path.ends_with(".xml") || path.ends_with(".XML");
}

/// Turns "hierarchical" into "hierarchical:N", so that the size is part of the target's name in
/// all results. Throws UsageError if no spelling is of that algorithm.
void set_ranks_per_node(std::vector<std::string>& spellings, int ranks_per_node);

struct ListedTarget {
  std::string spelling;
  std::string summary;
};

/// The targets that need no file of the user's.
std::vector<ListedTarget> listed_targets();

}  // namespace lockstep
