// Checks that a user's library is linked with the MPI that is running. Two MPI libraries in one
// process crash in ways that would be blamed on the user's function. If two versions have the same
// file name, the loader keeps the first, so the check would run on the wrong one.

#include <dlfcn.h>

#include <filesystem>

#include <fmt/core.h>

#include "collectives/backends/mpi/session.hpp"
#include "collectives/support/shared_library.hpp"

namespace lockstep::mpi {
namespace {

namespace fs = std::filesystem;

constexpr const char* any_mpi_function = "PMPI_Get_library_version";

fs::path file_that_defines(void* symbol) {
  Dl_info where{};
  return symbol != nullptr && ::dladdr(symbol, &where) != 0 ? where.dli_fname : "";
}

}  // namespace

bool is_overridden(const char* function) {
  return file_that_defines(::dlsym(RTLD_NEXT, function)) !=
         file_that_defines(::dlsym(RTLD_DEFAULT, any_mpi_function));
}

void require_same_mpi(const std::string& library_path) {
  const SharedLibrary library(library_path);
  const fs::path ours = file_that_defines(::dlsym(RTLD_DEFAULT, any_mpi_function));
  fs::path theirs = file_that_defines(library.find(any_mpi_function));
  if (theirs == ours) {
    const auto own_choice = dependencies_alone(library.file());
    if (own_choice.contains(ours.filename())) theirs = own_choice.at(ours.filename());
  }
  std::error_code ignored;
  if (theirs.empty() || fs::equivalent(theirs, ours, ignored)) return;
  throw UsageError(fmt::format(
      "'{}' is linked with {}, but this check runs on {} ({}). Choose the MPI with --mpi, rebuild "
      "the library with the matching mpicc, or build Lockstep with that MPI",
      library_path, theirs.string(), library_version(), ours.string()));
}

}  // namespace lockstep::mpi
