#pragma once

#include <map>
#include <string>
#include <vector>

namespace lockstep {

/// A user's shared library. It stays loaded until the process ends, because it may own threads or
/// have registered callbacks with MPI. Errors are UsageErrors that say how to fix the problem.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& path);

  /// Returns the function called `name`. It may have C linkage, or C++ linkage if it is not
  /// overloaded.
  void* function(const std::string& name) const;

  /// Returns the symbol's address, or null if neither the library nor its dependencies define it.
  void* find(const char* symbol) const;

  /// Returns the path of the file that the loader has chosen.
  std::string file() const;

 private:
  std::string path_;
  void* handle_;
};

/// What a library defines and uses. The loader cannot list symbols, so this reads the ELF file.
/// Both lists are empty for any other file.
struct DynamicSymbols {
  explicit DynamicSymbols(const std::string& path);

  std::vector<std::string> defined;  ///< Only the functions.
  std::vector<std::string> imported;
};

/// Demangles a symbol and drops its parameters: the symbol of "ns::f(int)" gives "ns::f". A C name
/// is returned unchanged.
std::string demangled_name(const std::string& symbol);

/// Maps the name of each of a library's dependencies to the file that the loader would choose for
/// it in a process that has nothing else loaded.
std::map<std::string, std::string> dependencies_alone(const std::string& path);

/// Returns the files that LD_PRELOAD names. Throws UsageError if one of them is not in this
/// process, because the loader goes on without a library that it cannot load.
std::vector<std::string> preloaded_libraries();

}  // namespace lockstep
