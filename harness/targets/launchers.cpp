#include "harness/targets/launchers.hpp"

namespace lockstep {

const LauncherVariables& slurm_variables() {
  // A batch script has SLURM_PROCID too, so the sizes are those of a step, which only srun makes.
  static const LauncherVariables slurm{.rank = "SLURM_PROCID",
                                       .world = "SLURM_STEP_NUM_TASKS",
                                       .nodes = "SLURM_STEP_NUM_NODES",
                                       .set_by_srun = true,
                                       .launch_prefixes = {"SLURM_CPU_BIND", "SLURM_MEM_BIND"},
                                       .allocation_prefix = "SLURM_"};
  return slurm;
}

const std::vector<LauncherVariables>& known_launchers() {
  static const std::vector<LauncherVariables> launchers{
      // Open MPI's mpirun
      {.rank = "OMPI_COMM_WORLD_RANK",
       .world = "OMPI_COMM_WORLD_SIZE",
       .local_world = "OMPI_COMM_WORLD_LOCAL_SIZE",
       .launch_prefixes = {"OMPI_", "PRTE_"}},
      // MPICH's Hydra, and any other launcher that speaks PMI
      {.rank = "PMI_RANK",
       .world = "PMI_SIZE",
       .local_world = "MPI_LOCALNRANKS",
       .set_by_srun = true,
       .launch_prefixes = {"PMI_", "HYDI_", "MPI_LOCAL"}},
      // Any launcher that speaks PMIx
      {.rank = "PMIX_RANK", .set_by_srun = true, .launch_prefixes = {"PMIX_"}},
      slurm_variables(),
      // PBS
      {.allocation_prefix = "PBS_"},
      // LSF
      {.allocation_prefix = "LSB_"}};
  return launchers;
}

}  // namespace lockstep
