#pragma once

#include <map>
#include <string>
#include <vector>

namespace lockstep {

/// A user's shared library. It stays loaded until the process ends, since it may own threads or
/// have left callbacks with MPI. Errors are UsageErrors that name the mend.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& path);

  /// The function of that name, with C linkage or, if there is just one, with C++ linkage.
  void* function(const std::string& name) const;

  /// Null if neither the library nor those it links define the symbol.
  void* find(const char* symbol) const;

  /// The file that each of its dependencies would be in a process with nothing else loaded, by the
  /// name that it asks for.
  std::map<std::string, std::string> dependencies_alone() const;

 private:
  std::string path_;
  void* handle_;
};

}  // namespace lockstep
