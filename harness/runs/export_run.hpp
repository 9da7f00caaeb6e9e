#pragma once

#include "harness/runs/outputs.hpp"

namespace lockstep {

/// The command line of `lockstep export`.
struct ExportOptions {
  std::vector<std::string> files{};
  Outputs outputs{};
  std::string openmetrics{};
  std::string serve{};
};

/// Writes, pushes or serves the metrics of results files. Returns the exit code.
int run_export(const ExportOptions& options);

}  // namespace lockstep
