#pragma once

#include "harness/import/import.hpp"
#include "harness/runs/outputs.hpp"

namespace lockstep {

/// The command line of `lockstep import`.
struct ImportOptions {
  std::vector<std::string> logs{};
  LogHints hints{};
  std::optional<double> link_bandwidth{};
  Outputs outputs{};
};

/// Turns the logs of nccl-tests and the OSU and Intel benchmarks into results. Returns the exit
/// code.
int run_import(ImportOptions options);

}  // namespace lockstep
