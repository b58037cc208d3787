#!/usr/bin/env bash
# Installs what is missing, builds, measures this machine and prints the result.
# Arguments go to `gpumuster run`, as in: jobs/quickstart.sh --suite quick -o first.h5
set -euo pipefail
here=$PWD
cd "$(dirname "$(readlink -f "$0")")/.."
top=$PWD
# shellcheck source=jobs/setup.sh
source jobs/setup.sh

ranks=$(count_gpus)
arguments=("$@")
if ((ranks > 0)); then
  command -v nvcc >/dev/null ||
    give_up "there are GPUs but no nvcc; install CUDA Toolkit 12 or 13, or load its module"
  build_preset default "" -DGPUMUSTER_CUDA=ON
  say "Measuring $ranks GPU(s), a rank for each."
else
  build_preset default "" -DGPUMUSTER_KOKKOS=ON
  say "No GPU found: running two ranks of Kokkos on the CPU instead."
  ranks=2
  [[ " $* " == *" --device"[\ =]* ]] || arguments+=(--device cpu)
fi
set_up_python ""

cd "$here"
# shellcheck source=jobs/common.sh
source "$top/jobs/common.sh"
choose_output "gpumuster-$(date -u +%Y%m%dT%H%M%SZ).h5"
status=0
# The summary repeats what the run prints.
mpirun -n "$ranks" --oversubscribe --bind-to none "$top/build/gpumuster" run "${arguments[@]}" >/dev/null || status=$?
PATH=$top/.venv/bin:$PATH conclude "$status" summary
