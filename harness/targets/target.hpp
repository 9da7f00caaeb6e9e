#pragma once

#include <string>
#include <vector>

#include "harness/targets/backend.hpp"

namespace lockstep {

/// The name and the value of an environment variable or an Open MPI parameter.
using Setting = std::pair<std::string, std::string>;

/// Open MPI reads a parameter from the environment variable that has this before its name.
inline const std::string mca_variable_prefix = "OMPI_MCA_";

/// Whether a variable only tunes how NCCL or Open MPI communicates. Other variables can name a
/// command to run or a file to write, so they are never taken from a saved case.
bool is_tuning(std::string_view variable);

/// Whether `name` looks like an Open MPI parameter. Open MPI ignores a variable of that name unless
/// it has `mca_variable_prefix` before it.
bool is_mca_parameter(std::string_view name);

/// The code under test and the backend that runs it, parsed from its spelling on the command line.
struct Target {
  using Kind = TargetKind;

  std::string spelling{};
  Kind kind = Kind::schedule;
  Backend backend = Backend::threads;
  /// The name of the algorithm, kernel, function, plug-in target or injected fault.
  std::string name{};
  std::string library{};  ///< The path of a library, a schedule file or a Python file.
  std::string mistake{};  ///< The name of a fault to plant in the trainers, or empty.
  /// The environment variables that the spelling sets with "+NAME=VALUE".
  std::vector<Setting> settings{};

  const BackendTraits& traits() const { return traits_of(backend); }
  bool uses_mpi() const { return traits().start == BackendTraits::Start::mpiexec; }
  /// Whether NCCL's environment variables affect it.
  bool uses_gpu() const { return traits().reads_nccl_settings; }
  /// Whether it is code from outside that Lockstep can only call, and cannot prove.
  bool is_black_box() const {
    return kind == Kind::library || kind == Kind::function || kind == Kind::plugin ||
           kind == Kind::hook;
  }
  /// Whether its ranks are processes that a launcher may place on different machines.
  bool can_spread() const;
  /// Returns a short form of the target's name that is safe in a file name.
  std::string slug() const;
};

/// Throws UsageError for a wrong spelling, and EnvironmentError for a target that this build cannot
/// run. `mpi` is the flavour whose library of planted MPI faults is to be used.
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

/// Returns the targets that can be named without a file of the user's.
std::vector<ListedTarget> listed_targets();
/// The forms of target that the user completes with a file or a name, such as "FILE.xml".
std::vector<ListedTarget> listed_target_patterns();

}  // namespace lockstep
