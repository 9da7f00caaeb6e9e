#pragma once

#include "harness/supervisor/process_runner.hpp"
#include "properties/cases/scope.hpp"

namespace lockstep {

/// Open MPI silently leaves out a component of its collectives that cannot serve a communicator.
/// This lists those that the user's settings ask for and that did not run, each with the reason.
std::vector<std::string> unused_components(const ProcessRunner& runner, const LaunchOptions& launch,
                                           const Scope& scope);

}  // namespace lockstep
