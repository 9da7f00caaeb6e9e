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
  std::string library{};  ///< The path of a function's or plug-in's library.
  std::string mistake{};  ///< A planted one, for the trainers.

  bool uses_mpi() const {
    return kind == Kind::schedule_on_mpi || kind == Kind::mpi_library || kind == Kind::mpi_function;
  }
  /// Fit for a file name.
  std::string slug() const;
};

/// Throws UsageError for a spelling that is wrong, and EnvironmentError for one that this build
/// cannot run. `mpi` is the flavour, for planted MPI faults.
Target parse_target(const std::string& spelling, const std::string& mpi);

struct ListedTarget {
  std::string spelling;
  std::string summary;
};

/// The targets that need no file of the user's.
std::vector<ListedTarget> listed_targets();

}  // namespace lockstep
