#!/usr/bin/env bash
# For slurm.conf's Prolog or HealthCheckProgram. It logs a line for each GPU, and exits with 1
# only for a finding. Slurm drains a node whose prolog fails, and ignores a health check's status.
# With `--within SECONDS` it gives up after so long, for a caller that takes lateness for a fault.
#
# Slurm gives these hooks no environment, so /etc/default/gpumuster may set:
#   GPUMUSTER_BIN          the folder with gpumuster
#   GPUMUSTER_EXPECT_GPUS  how many GPUs the node must show
#   GPUMUSTER_DEADLINE     seconds, for nodes whose driver is slow to start
#   GPUMUSTER_SITE         the site file
#   GPUMUSTER_METRICS      a .prom file for node_exporter, written unless this is a prolog
set -o pipefail
# A log that nobody reads must not end the hook.
trap '' PIPE
# shellcheck source=/dev/null
[[ ! -r /etc/default/gpumuster ]] || source /etc/default/gpumuster
export GPUMUSTER_SITE

limit=()
[[ ${1:-} != --within ]] || limit=(timeout --kill-after=1 "${2:-}")

PATH=${PATH:+$PATH:}/usr/local/bin:/usr/bin:/bin
jobs=$(dirname "$(readlink -f "$0")")
export PATH=${GPUMUSTER_BIN:+$GPUMUSTER_BIN:}$PATH:$jobs/../build:$jobs/../build-quickstart:$jobs/../../../bin

# gres.conf can keep Slurm from setting CUDA's variable, and does so for other makers' GPUs.
if [[ -n ${SLURM_JOB_GPUS:-} && -v SLURM_JOB_ID && ! -v ROCR_VISIBLE_DEVICES && ! -v ZE_AFFINITY_MASK ]]; then
  export CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES-$SLURM_JOB_GPUS}
fi
# A job without GPUs must not test those of other jobs, which may be about to need their memory.
if [[ -v SLURM_JOB_ID && ! -v CUDA_VISIBLE_DEVICES ]]; then
  echo "skipped: Slurm gave this job no GPUs"
  exit 0
fi
# Slurm numbers a prolog's GPUs in this order, and CUDA by default puts the fastest first.
export CUDA_DEVICE_ORDER=PCI_BUS_ID

# check [EXPECTED_GPUS [OPTION...]]
check() {
  local lines status
  lines=$("${limit[@]}" gpumuster check ${GPUMUSTER_DEADLINE:+--deadline "$GPUMUSTER_DEADLINE"} ${1:+--expect-gpus "$1"} "${@:2}" 2>&1)
  status=$?
  ((status != 124)) || lines="skipped: the check was not over within ${limit[-1]} s"
  printf '%s\n' "$lines"
  logger --tag gpumuster <<<"$lines" 2>/dev/null
  # A fault in this set-up must not cost a node, and the loader too can exit with 1.
  [[ $status != 1 || $'\n'$lines != *$'\nfail: '* ]]
}

IFS=, read -ra gpus <<<"${CUDA_VISIBLE_DEVICES:-}"

# With PrologFlags=RunInJob a prolog may use only its job's GPUs, which CUDA then numbers from 0.
# Slurm still gives it the node's numbers.
is_confined() {
  local file
  [[ $CUDA_VISIBLE_DEVICES =~ ^[0-9,]+$ ]] || return
  for file in /dev/nvidia[0-9]*; do
    if [[ ! -r $file ]]; then
      (($(env -u CUDA_VISIBLE_DEVICES gpumuster run --list-gpus 2>/dev/null | wc -w) == ${#gpus[@]}))
      return
    fi
  done
  return 1
}

if [[ -v SLURM_JOB_ID ]]; then
  ! is_confined || unset CUDA_VISIBLE_DEVICES
  # A prolog sees only its job's GPUs, so it counts those, and not the node's.
  check "${#gpus[@]}"
elif [[ -v CUDA_VISIBLE_DEVICES ]]; then
  check
else
  check "${GPUMUSTER_EXPECT_GPUS:-}" ${GPUMUSTER_METRICS:+--format prometheus -o "$GPUMUSTER_METRICS"}
fi
