#pragma once

#include <string>
#include <vector>

// Handles the case where a launcher has started several copies of this program, as in `mpirun -n 8
// lockstep`.
namespace lockstep {

/// Detaches this process from the outer launch, so that it can start launches of its own. The
/// number of copies becomes the default for --ranks. Under Slurm with --control-address, srun
/// becomes the default for --launcher. If LOCKSTEP_EVERY_COPY is set, each copy runs the command as
/// it was typed; `lockstep::passes` sets it, because each copy of a test program needs its own
/// verdict.
void take_over_launch(std::vector<std::string>& arguments);

/// The number of copies that the outer launcher has started, or 1 if there is none.
int launched_copies();

/// Thrown to end a copy that has nothing to do. It is not an error.
struct LeftToFirstCopy {
  std::string message;
};

/// A command that launches ranks calls this after it has validated its command line. Throws
/// LeftToFirstCopy in every copy but the first.
void leave_ranks_to_first_copy();

}  // namespace lockstep
