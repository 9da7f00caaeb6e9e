#pragma once

#include "harness/cli/flags.hpp"
#include "harness/runs/bench_run.hpp"

namespace lockstep {

/// The flags that `bench` has so that a command line of nccl-tests can be pasted. Those that it
/// cannot honour are left out of the help, and say what to use instead.
Flags nccl_tests_flags(BenchOptions& options);

/// Throws UsageError, with advice, if the list names a program of nccl-tests that is no collective
/// of Lockstep's.
void refuse_other_nccl_tests(Text collectives);

}  // namespace lockstep
