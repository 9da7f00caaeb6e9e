#pragma once

#include <string>
#include <vector>

// What was built together with this program, and where it is installed.
namespace lockstep {

const char* version();
const char* compiler();

/// Returns the path at which a worker or a plug-in is installed. The file need not exist.
std::string module_path(const std::string& name);

struct MpiBuild {
  std::string flavour;  ///< "openmpi" or "mpich"
  std::string launcher;
};

/// The MPI libraries that have a worker, with the default first. Empty in a build without MPI.
const std::vector<MpiBuild>& mpi_builds();

/// Returns `flavour` if it names an MPI library that Lockstep knows, whether or not it was built.
/// Throws UsageError otherwise.
std::string parse_mpi(const std::string& flavour);

/// An empty name selects the default. Throws EnvironmentError if that flavour was not built.
const MpiBuild& find_mpi(const std::string& flavour);

}  // namespace lockstep
