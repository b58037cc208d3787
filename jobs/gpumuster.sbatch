#!/usr/bin/env bash
# Measures every GPU of the job's nodes, and ends with the summary, the report and the verdict.
#
#   sbatch --nodes=16 --partition=gpu jobs/gpumuster.sbatch
#   sbatch --nodes=16 --time=4:20:00 jobs/gpumuster.sbatch --soak 14400
#
# Slurm lets no job lengthen its own time, so a soak that would outlast it is refused at once.
# Site settings are sbatch's options, or SBATCH_PARTITION and the like. Arguments go to
# gpumuster-job. From the environment:
#   GPUMUSTER_MODULES   modules to load, with spaces between
#   GPUMUSTER_LAUNCHER  the launch command (default: srun with PMIx, or else mpirun)
#   GPUMUSTER_BIN       folders with gpumuster and gpumuster-analyze, as in PATH
#   GPUMUSTER_JOBS      this script's folder, if it was piped to sbatch or copied by itself
#
#SBATCH --job-name=gpumuster
#SBATCH --output=gpumuster-%j.out
#SBATCH --open-mode=append
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=00:20:00
set -o pipefail

if [[ -z ${SLURM_JOB_ID:-} ]]; then
  echo "gpumuster.sbatch: submit this with sbatch" >&2
  exit 2
fi
# It would send the question to another cluster.
unset SLURM_CLUSTERS
# Slurm runs a copy of this script, and remembers where it came from, with or without the arguments.
submitted=$(scontrol show job "$SLURM_JOB_ID" | sed -n '0,/^ *Command=/s/^ *Command=//p')
jobs=${GPUMUSTER_JOBS:-$(dirname "$(readlink -f "${submitted% "$*"}")")}
# shellcheck source=jobs/common.sh
if ! source "$jobs/common.sh"; then
  echo "gpumuster.sbatch: set GPUMUSTER_JOBS to the folder that holds the job scripts" >&2
  exit 2
fi

find_programs "$jobs"
run_job "$@"
