#pragma once

#include "harness/cli/flags.hpp"

// Each command has a file of its own here, with its flags and its help. The flags fill in an
// options struct, which a function in harness/runs then carries out.
namespace lockstep {

Command check_command();
Command replay_command();
Command prove_command();
Command trace_command();
Command train_command();
Command bench_command();
Command import_command();
Command compare_command();
Command export_command();
Command report_command();
Command plan_command();
Command selftest_command();
Command list_command();

}  // namespace lockstep
