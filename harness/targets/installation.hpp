#pragma once

#include <string>
#include <vector>

// What was built with this binary, and where it lies.
namespace lockstep {

const char* version();
const char* compiler();

/// A worker or a plug-in. The file may not exist.
std::string module_path(const std::string& name);

struct MpiBuild {
  std::string flavour;  ///< "openmpi" or "mpich"
  std::string launcher;
};

/// The default first. Empty in a build without MPI.
const std::vector<MpiBuild>& mpi_builds();

/// Returns the flavour. Throws UsageError if there is none of that name.
std::string parse_mpi(const std::string& flavour);

/// The default for an empty name. Throws EnvironmentError for one that was not built.
const MpiBuild& find_mpi(const std::string& flavour);

}  // namespace lockstep
