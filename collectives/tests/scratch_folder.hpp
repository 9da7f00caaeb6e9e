#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "collectives/support/errors.hpp"

namespace lockstep {

/// A temporary folder for one test. Its name contains a space, as some users' paths do.
class ScratchFolder {
 public:
  ScratchFolder() : path_(std::filesystem::temp_directory_path() / "scratch test XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) throw EnvironmentError("cannot make " + path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  /// Writes a file in the folder, and returns its path.
  std::string write(const std::string& name, const std::string& contents) const {
    std::ofstream(*this / name, std::ios::binary) << contents;
    return *this / name;
  }

 private:
  std::string path_;
};

constexpr const char* not_refused = "nothing was refused";

/// Returns the message of the UsageError that `work` throws, or `not_refused` if it throws none.
template <class Work>
std::string refusal(Work work) {
  try {
    work();
  } catch (const UsageError& error) {
    return error.what();
  }
  return not_refused;
}

}  // namespace lockstep
