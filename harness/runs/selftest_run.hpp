#pragma once

#include "harness/results/revision.hpp"

namespace lockstep {

/// The command line of `lockstep selftest`.
struct SelftestOptions {
  std::vector<std::string> names{};
  std::uint64_t seed = 1;
  std::string mpi{};
  std::string json{};
  bool allow_skips = false;
  Revision revision{};
};

/// Checks every planted fault, which must be caught, and some sound targets, which must pass.
/// Returns the exit code.
int run_selftest(const SelftestOptions& options);

}  // namespace lockstep
