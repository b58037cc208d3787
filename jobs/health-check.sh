#!/usr/bin/env bash
# For slurm.conf's Prolog or HealthCheckProgram. It logs a line for each GPU, and exits with 1
# only for a finding. Slurm drains a node whose prolog fails, and ignores a health check's status.
#
# Slurm gives these hooks no environment, so /etc/default/gpumuster may set:
#   GPUMUSTER_BIN          the folder with gpumuster
#   GPUMUSTER_EXPECT_GPUS  how many GPUs the node must show
#   GPUMUSTER_DEADLINE     seconds, for nodes whose driver is slow to start
set -o pipefail
# shellcheck source=/dev/null
[[ ! -r /etc/default/gpumuster ]] || source /etc/default/gpumuster

PATH=${PATH:+$PATH:}/usr/local/bin:/usr/bin:/bin
jobs=$(dirname "$(readlink -f "$0")")
PATH=${GPUMUSTER_BIN:+$GPUMUSTER_BIN:}$PATH:$jobs/../build:$jobs/../../../bin

# A job without GPUs must not test those of other jobs, which may be about to need their memory.
if [[ -v SLURM_JOB_ID && ! -v CUDA_VISIBLE_DEVICES ]]; then
  echo "skipped: Slurm gave this job no GPUs"
  exit 0
fi
# Slurm numbers a prolog's GPUs in this order, and CUDA by default puts the fastest first.
export CUDA_DEVICE_ORDER=PCI_BUS_ID

arguments=(${GPUMUSTER_DEADLINE:+--deadline "$GPUMUSTER_DEADLINE"})
# A prolog sees only its job's GPUs, so it cannot count the node's.
if [[ -n ${GPUMUSTER_EXPECT_GPUS:-} && ! -v CUDA_VISIBLE_DEVICES ]]; then
  arguments+=(--expect-gpus "$GPUMUSTER_EXPECT_GPUS")
fi

lines=$(gpumuster check "${arguments[@]}" 2>&1)
status=$?
printf '%s\n' "$lines"
logger --tag gpumuster <<<"$lines" 2>/dev/null
# A fault in this set-up must not cost a node.
exit $((status == 1))
