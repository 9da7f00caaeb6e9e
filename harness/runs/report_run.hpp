#pragma once

#include "harness/compare/comparison.hpp"
#include "harness/import/import.hpp"

namespace lockstep {

/// The command line of `lockstep report`.
struct ReportOptions {
  std::vector<std::string> files{};
  std::vector<std::string> baselines{};
  std::string html{};
  std::string title = "Lockstep report";
  LogHints hints{};
  ComparisonRules rules{};
};

/// Writes results as one HTML page. Returns the exit code.
int run_report(const ReportOptions& options);

}  // namespace lockstep
