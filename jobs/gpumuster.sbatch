#!/usr/bin/env bash
# Measures every GPU of the job's nodes, and ends with the summary, the report and the verdict.
#
#   sbatch --nodes=16 --gpus-per-node=4 --partition=gpu jobs/gpumuster.sbatch --expect-gpus 4
#
# Site settings are sbatch's options, or SBATCH_PARTITION and the like. Arguments go to
# `gpumuster run`. From the environment:
#   GPUMUSTER_MODULES   modules to load, with spaces between
#   GPUMUSTER_LAUNCHER  the launch command (default: srun --mpi=pmix --kill-on-bad-exit=1)
#   GPUMUSTER_BIN       folders with gpumuster and gpumuster-analyze, as in PATH
#   GPUMUSTER_JOBS      this script's folder, if it was piped to sbatch or copied by itself
#
#SBATCH --job-name=gpumuster
#SBATCH --output=gpumuster-%j.out
#SBATCH --exclusive
#SBATCH --time=00:20:00
set -o pipefail

# Slurm runs a copy of this script, and remembers where it came from, with or without the arguments.
submitted=$(scontrol show job "${SLURM_JOB_ID:?submit this with sbatch}" | sed -n '0,/^ *Command=/s/^ *Command=//p')
jobs=${GPUMUSTER_JOBS:-$(dirname "$(readlink -f "${submitted% "$*"}")")}
# shellcheck source=jobs/common.sh
if ! source "$jobs/common.sh"; then
  echo "gpumuster.sbatch: set GPUMUSTER_JOBS to the folder that holds the job scripts" >&2
  exit 2
fi

if [[ -n ${GPUMUSTER_MODULES:-} ]]; then
  read -ra modules <<<"$GPUMUSTER_MODULES"
  module load "${modules[@]}" || exit 2
fi
# Beside the scripts of a checkout, and beside those of an installation.
PATH=${GPUMUSTER_BIN:+$GPUMUSTER_BIN:}$PATH:$jobs/../build:$jobs/../.venv/bin:$jobs/../../../bin
for program in gpumuster gpumuster-analyze; do
  if ! command -v "$program" >/dev/null; then
    echo "gpumuster.sbatch: cannot find $program; add its folder to PATH or GPUMUSTER_BIN" >&2
    exit 2
  fi
done

arguments=("$@")
choose_output "${GPUMUSTER_OUTPUT:-gpumuster-$SLURM_JOB_ID.h5}"

read -ra launcher <<<"${GPUMUSTER_LAUNCHER:-srun --mpi=pmix --kill-on-bad-exit=1}"
# A task for each GPU, unless the job says how many tasks it wants.
if [[ -z ${SLURM_NTASKS:-}${SLURM_NTASKS_PER_NODE:-}${SLURM_NTASKS_PER_GPU:-} ]]; then
  each=${SLURM_GPUS_ON_NODE:-1}
  if [[ ${launcher[0]##*/} == srun ]]; then
    launcher+=(--ntasks-per-node="$each" --ntasks=$((each * SLURM_JOB_NUM_NODES)))
  else
    launcher+=(--map-by "ppr:$each:node" --bind-to none)
  fi
  # A node that has lost one of the GPUs asked for is then a finding, and does not cost the run.
  if [[ ${SLURM_GPUS_PER_NODE:-} =~ ^([^,]*:)?([0-9]+)$ ]]; then
    asked=${BASH_REMATCH[2]}
    [[ " $* " =~ \ --(expect-gpus|device)[\ =] ]] || arguments+=(--expect-gpus "$asked")
  fi
fi

# Outlive scancel and the time limit, to report what the ranks have saved.
trap : TERM
# The summary repeats what the run prints.
"${launcher[@]}" "$(command -v gpumuster)" run "${arguments[@]}" >/dev/null
conclude $? summary report
