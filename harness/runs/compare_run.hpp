#pragma once

#include "harness/compare/comparison.hpp"
#include "harness/import/import.hpp"
#include "harness/results/revision.hpp"

namespace lockstep {

/// The command line of `lockstep compare`.
struct CompareOptions {
  std::vector<std::string> baselines{};
  std::string candidate{};
  LogHints hints{};
  ComparisonRules rules{};
  bool strict = false;
  bool all = false;
  std::string json{};
  std::string markdown{};
  Revision revision{};
};

/// Reports whether a run is slower than its baselines. Returns the exit code.
int run_compare(const CompareOptions& options);

}  // namespace lockstep
