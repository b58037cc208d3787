#!/usr/bin/env bash
# Tests every node of a partition or host list once, as each comes free, and ends with one verdict.
# Run it on a login node. It can be stopped and resumed; --help has its options.
#
#   jobs/sweep.sh --partition gpu
#
# Its jobs are gpumuster.sbatch, and take the same settings from the environment.
set -o pipefail
jobs=$(dirname "$(readlink -f "$0")")
# shellcheck source=jobs/common.sh
source "$jobs/common.sh" || exit 2
find_programs "$jobs"
# The jobs run in the sweep's folder.
GPUMUSTER_BIN=$(dirname "$(realpath -s "$(command -v gpumuster)")"):$(dirname "$(realpath -s "$(command -v gpumuster-analyze)")")
export GPUMUSTER_BIN GPUMUSTER_JOBS=$jobs

PYTHONSAFEPATH=1 "$(analysis_python)" -m gpumuster.launch.sweep "$jobs/gpumuster.sbatch" "$@" &
sweep=$!
# A signal for this script alone must stop the sweep too, so that it withdraws its jobs.
trap 'kill -TERM $sweep' TERM INT HUP
wait $sweep
status=$?
# A signal ends the wait, and not yet the sweep.
while ((status > 128)) && kill -0 $sweep 2>/dev/null; do
  wait $sweep
  status=$?
done
exit_as_python $status
