#!/usr/bin/env bash
#SBATCH --job-name=lockstep --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 --time=45
# sbatch slurm.sbatch [TARGET], from a folder that has job.sh. Lockstep runs once, on the first
# node, and starts its ranks with srun. Lockstep and this folder must be at the same paths on every
# node.
set -uo pipefail
export BASELINES=${BASELINES:-$HOME/lockstep-baselines} BRANCH=${BRANCH:-main}
export RUNNER_NAME=$SLURM_JOB_NODELIST

# Without this, Open MPI cannot start under an srun that has no default of its own.
if [[ $(scontrol show config) =~ MpiDefault\ +=\ (none|.null) && $(srun --mpi=list 2>&1) == *pmix* ]]; then
  export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
fi

# If the host's name stands for loopback here, give CONTROL_ADDRESS.
./job.sh "${1:-nccl}" "$SLURM_NTASKS" --launcher 'srun --ntasks {ranks}' \
  --control-address "${CONTROL_ADDRESS:-$(hostname)}"
status=$?
cp -r lockstep-out "lockstep-$SLURM_JOB_ID"
exit $status
