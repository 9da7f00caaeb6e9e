#include "harness/targets/installation.hpp"

#include <filesystem>

#include "build_info.hpp"
#include "collectives/support/names.hpp"

namespace lockstep {

const char* version() { return LOCKSTEP_VERSION; }
const char* compiler() { return LOCKSTEP_COMPILER; }

std::string module_path(const std::string& name) {
  static const auto prefix =
      std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  return prefix / "lib" / "lockstep" / name;
}

const std::vector<MpiBuild>& mpi_builds() {
  static const std::vector<MpiBuild> builds{LOCKSTEP_MPI_BUILDS};
  return builds;
}

std::string parse_mpi(const std::string& flavour) {
  const std::vector<std::string> flavours{"openmpi", "mpich"};
  if (!contains(flavours, flavour))
    throw UsageError(unknown_word("MPI library", flavour, flavours));
  return flavour;
}

const MpiBuild& find_mpi(const std::string& flavour) {
  if (!flavour.empty()) parse_mpi(flavour);
  for (const MpiBuild& build : mpi_builds()) {
    if (flavour.empty() || build.flavour == flavour) return build;
  }
  throw EnvironmentError("this Lockstep was built without " + (flavour.empty() ? "MPI" : flavour) +
                         "; install its development package and build again");
}

}  // namespace lockstep
