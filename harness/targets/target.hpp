#pragma once

#include <string>
#include <vector>

#include "harness/targets/backend.hpp"

namespace lockstep {

/// The name and the value of an environment variable or an Open MPI parameter.
using Setting = std::pair<std::string, std::string>;

/// Open MPI reads a parameter from the environment variable that has this before its name.
inline const std::string mca_variable_prefix = "OMPI_MCA_";

/// Whether a variable only tunes NCCL's or Open MPI's communication. Others can name commands to
/// run or files to write, and so are never taken from a saved case.
bool is_tuning(std::string_view variable);

/// Whether it is the name of one of Open MPI's parameters, which it reads only with a prefix.
bool is_mca_parameter(std::string_view name);

/// What a spelling on the command line stands for.
struct Target {
  using Kind = TargetKind;

  std::string spelling{};
  Kind kind = Kind::schedule;
  Backend backend = Backend::threads;
  std::string name{};     ///< Of the algorithm, kernel, function, plug-in target or sabotage.
  std::string library{};  ///< The path of a library, or of a schedule file.
  std::string mistake{};  ///< A planted one, for the trainers.
  std::vector<Setting> settings{};  ///< Variables of its own, from "+NAME=VALUE".

  const BackendTraits& traits() const { return traits_of(backend); }
  bool uses_mpi() const { return traits().start == BackendTraits::Start::mpiexec; }
  /// Whether NCCL's environment variables affect it.
  bool uses_gpu() const { return traits().reads_nccl_settings; }
  /// Whether its ranks are processes that a launcher may place on different machines.
  bool can_spread() const;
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
/// The forms of target that the user completes with a file or a name, such as "FILE.xml".
std::vector<ListedTarget> listed_target_patterns();

}  // namespace lockstep
