#!/usr/bin/env bash
#SBATCH --job-name=lockstep --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 --time=45
# sbatch slurm.sbatch [TARGET], from a folder that has job.sh. Lockstep runs once, on the first
# node, and starts its ranks with srun. Lockstep and this folder must be at the same paths on every
# node.
set -uo pipefail
export BASELINES=${BASELINES:-$HOME/lockstep-baselines} BRANCH=${BRANCH:-main}
export RUNNER_NAME=$SLURM_JOB_NODELIST

# Open MPI cannot start under srun unless an MPI type is set, so set one if Slurm has no default.
if [[ $(scontrol show config) =~ MpiDefault\ +=\ (none|.null) && $(srun --mpi=list 2>&1) == *pmix* ]]; then
  export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix}
fi

# Set CONTROL_ADDRESS if this node's host name resolves to a loopback address.
./job.sh "${1:-nccl}" "$SLURM_NTASKS" --launcher 'srun --ntasks {ranks}' \
  --control-address "${CONTROL_ADDRESS:-$(hostname)}"
status=$?
cp -r lockstep-out "lockstep-$SLURM_JOB_ID"
exit $status
