#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "collectives/support/text.hpp"

namespace lockstep::gpu {

/// Returns the copies of NCCL that pip has installed, which the loader does not know of. `path` is
/// a list like the variable PATH, and the Python environment round each of its folders is searched.
inline std::vector<std::string> nccl_files_from_pip(const std::string& path) {
  namespace fs = std::filesystem;
  std::vector<std::string> files;
  std::error_code ignored;
  for (const std::string& folder : split(path, ':')) {
    // A relative folder would make the library depend on where the command is typed.
    if (!folder.starts_with('/')) continue;
    const fs::path libraries = (fs::path(folder) / "../lib").lexically_normal();
    for (const auto& entry : fs::directory_iterator(libraries, ignored)) {
      if (!entry.path().filename().string().starts_with("python3")) continue;
      for (const char* packages : {"site-packages", "dist-packages"}) {
        const fs::path file = entry.path() / packages / "nvidia/nccl/lib/libnccl.so.2";
        if (fs::exists(file, ignored)) files.push_back(file);
      }
    }
  }
  return files;
}

}  // namespace lockstep::gpu
