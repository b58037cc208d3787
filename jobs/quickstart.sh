#!/usr/bin/env bash
# Installs what is missing, builds, runs the quick suite on this machine, and prints the verdict.
# Arguments go to gpumuster-job, as in: jobs/quickstart.sh --suite standard -o first.h5
set -euo pipefail
# A tool that fails with 1 has found nothing in the hardware.
trap '(($? == 0)) || exit 2' EXIT
here=$PWD
cd "$(dirname "$(readlink -f "$0")")/.."
top=$PWD
# shellcheck source=jobs/setup.sh
source jobs/setup.sh

arguments=("$@")
[[ " $* " == *" --suite"[\ =]* ]] || arguments+=(--suite quick)
if has_gpu; then
  command -v nvcc >/dev/null ||
    give_up "there are GPUs but no nvcc; install CUDA Toolkit 12 or 13, or load its module"
  for_all=(-DGPUMUSTER_CUDA=ON)
  for_here=(-DGPUMUSTER_CUDA=ON -DCMAKE_CUDA_ARCHITECTURES="$(own_architectures)")
else
  say "No GPU found: Kokkos runs on the CPU instead."
  for_all=(-DGPUMUSTER_KOKKOS=ON)
  for_here=(-DGPUMUSTER_KOKKOS=ON -DGPUMUSTER_CUDA=OFF)
  [[ " $* " == *" --device"[\ =]* ]] || arguments+=(--device cpu)
fi

if command -v sbatch >/dev/null; then
  say "Building for every GPU architecture, since jobs may run it on other nodes."
  build_preset default "" -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 "${for_all[@]}"
  export GPUMUSTER_BIN=$top/build
else
  build_preset quickstart "" "${for_here[@]}"
  export GPUMUSTER_BIN=$top/build-quickstart
fi
set_up_python ""

cd "$here"
trap - EXIT
# This machine alone, also inside an allocation.
unset "${!SLURM_@}"
GPUMUSTER_BIN+=:$top/.venv/bin exec "$top/.venv/bin/gpumuster-job" "${arguments[@]}"
