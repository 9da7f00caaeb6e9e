#pragma once

#include <string>
#include <vector>

// For when a launcher has started several copies of this program, as in `mpirun -n 8 lockstep`.
namespace lockstep {

/// Forgets that launch, so that we can make our own. Takes its size for --ranks and, given
/// --control-address under Slurm, srun for --launcher. `lockstep::passes` sets LOCKSTEP_EVERY_COPY,
/// since each copy of a test program wants a verdict of its own.
void take_over_launch(std::vector<std::string>& arguments);

/// Ends a copy that has nothing to do. It is no error.
struct LeftToFirstCopy {
  std::string message;
};

/// For a command that launches ranks, once it has found its command line right. Throws
/// LeftToFirstCopy in all copies but the first.
void leave_ranks_to_first_copy();

}  // namespace lockstep
