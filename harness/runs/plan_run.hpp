#pragma once

#include "harness/import/import.hpp"
#include "harness/plan/plan.hpp"

namespace lockstep {

/// The command line of `lockstep plan`.
struct PlanOptions {
  Plan plan{};
  std::optional<double> bandwidth{};
  std::optional<double> latency{};
  std::string fit{};
  LogHints hints{.collective = "all_reduce"};
  std::string target{};
  std::string json{};
};

/// Prints how training would scale, according to the model. Returns the exit code.
int run_plan(const PlanOptions& options);

}  // namespace lockstep
