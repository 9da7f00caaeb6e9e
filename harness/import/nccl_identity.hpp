#pragma once

#include "harness/import/nccl_run.hpp"

namespace lockstep {

struct RunIdentity {
  std::string collective;
  int ranks;
};

/// From what the log says, what its columns and figures allow, and the user's hints, in that order.
/// Throws a UsageError that names the flag which would settle it. The run must have rows.
RunIdentity identify(const NcclRun& run, LogContext& log);

}  // namespace lockstep
