#include "harness/worker/preload.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>

#include "collectives/support/files.hpp"
#include "collectives/support/shared_library.hpp"
#include "harness/worker/address_sanitizer.hpp"

namespace lockstep {
namespace {

/// It is set for the second start, so that a library which cannot be preloaded causes no third.
constexpr const char* restarted_variable = "LOCKSTEP_PRELOADED";

bool is_missing_override(const Target& target, const std::string& path) {
  if (!target.uses_mpi() || target.kind != Target::Kind::function) return false;
  const std::vector<std::string> defined = DynamicSymbols(path).defined;
  return (contains(defined, "MPI_Init") || contains(defined, "MPI_Init_thread")) &&
         !contains(defined, "PMPI_Init") &&
         ::dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD) == nullptr;
}

}  // namespace

void preload_for(const Target& target) {
  if (target.library.empty() || std::getenv(restarted_variable) != nullptr) return;
  const std::string path = std::filesystem::absolute(target.library);
  std::vector<std::string> libraries;
  if (std::string runtime = missing_sanitizer_runtime(path); !runtime.empty()) {
    libraries.push_back(std::move(runtime));
    configure_sanitizer();
  }
  if (is_missing_override(target, path)) libraries.push_back(path);
  if (libraries.empty()) return;
  if (const char* users = std::getenv("LD_PRELOAD")) libraries.emplace_back(users);
  ::setenv("LD_PRELOAD", joined(libraries, ":").c_str(), 1);
  ::setenv(restarted_variable, "1", 1);
  const std::string program = std::filesystem::read_symlink("/proc/self/exe");
  ::execl(program.c_str(), program.c_str(), nullptr);
  throw EnvironmentError("cannot start the worker again: " + last_error());
}

}  // namespace lockstep
