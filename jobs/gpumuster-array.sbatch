#!/usr/bin/env bash
# A job array of one node each, for a cluster that is too busy to free many nodes at once.
#
#   sbatch --array=1-16 --gpus-per-node=4 jobs/gpumuster-array.sbatch --expect-gpus 4
#   gpumuster-analyze merge gpumuster-1234_*.h5 -o fleet.h5
#
# Slurm chooses each task's node, and may choose one twice. Arguments and settings are those of
# gpumuster.sbatch, but for -o.
#
#SBATCH --job-name=gpumuster
#SBATCH --output=gpumuster-%A_%a.out
#SBATCH --nodes=1
#SBATCH --exclusive
#SBATCH --time=00:20:00
set -o pipefail

export GPUMUSTER_OUTPUT=gpumuster-${SLURM_ARRAY_JOB_ID:?submit this with sbatch --array}_$SLURM_ARRAY_TASK_ID.h5
submitted=$(scontrol show job "$SLURM_JOB_ID" | sed -n '0,/^ *Command=/s/^ *Command=//p')
export GPUMUSTER_JOBS=${GPUMUSTER_JOBS:-$(dirname "$(readlink -f "${submitted% "$*"}")")}
exec bash "$GPUMUSTER_JOBS/gpumuster.sbatch" "$@"
