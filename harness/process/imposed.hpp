#pragma once

#include <string>
#include <vector>

namespace lockstep {

/// For when a launcher has started several copies of this program, as in `mpirun -n 8 lockstep`.
/// Returns false in all but the first, which should end at once. The first forgets that launch,
/// and takes its size for --ranks and, given --control-address under Slurm, srun for --launcher.
bool take_over_launch(std::vector<std::string>& arguments);

}  // namespace lockstep
