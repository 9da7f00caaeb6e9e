#pragma once

#include <string>

namespace lockstep {

/// The command line of `lockstep list`.
struct ListOptions {
  std::string mpi{};
  std::string json{};
  std::string python{};
};

/// Loads every built-in target, and prints which of them can run here. Returns the exit code.
int run_list(const ListOptions& options);

}  // namespace lockstep
