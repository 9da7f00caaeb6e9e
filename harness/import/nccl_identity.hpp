#pragma once

#include "harness/import/nccl_run.hpp"

namespace lockstep {

struct RunIdentity {
  std::string collective;
  int ranks;
};

/// Works out a run's collective and world size. It goes first by what the log says, then by what
/// its columns and figures allow, and last by the user's hints. If that is not enough, it throws a
/// UsageError that names the flag to give. The run must have rows.
RunIdentity identify_run(const NcclRun& run, LogContext& log);

}  // namespace lockstep
