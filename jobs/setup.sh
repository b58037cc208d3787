# shellcheck shell=bash
# What quickstart.sh, tests/run.sh and .ci/run share. Source it from the top of the checkout.
# Nothing here needs root or a network unless something is missing.

base_packages=(cmake g++ make pkg-config openmpi-bin libopenmpi-dev libhdf5-dev libcli11-dev
  libfabric-dev libfmt-dev libhwloc-dev libtrilinos-kokkos-dev libucx-dev nlohmann-json3-dev
  python3 python3-venv)
# The build can do without it, and older releases of Ubuntu lack it.
toml_package=libtomlplusplus-dev

if ! command -v nvcc >/dev/null && [[ -x ${CUDA_HOME:-/usr/local/cuda}/bin/nvcc ]]; then
  PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
fi

say() { printf '%s\n' "$*" >&2; }

give_up() {
  say "${0##*/}: $*"
  exit 2
}

# Installs those of these Debian packages that are missing, or else names them and fails.
install_packages() {
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  if ! command -v apt-get >/dev/null || { ((EUID != 0)) && ! can_sudo; }; then
    say "Missing, by their Debian names: ${missing[*]}"
    say "Load their modules, or have root run: apt-get install ${missing[*]}"
    return 1
  fi
  say "Installing ${missing[*]}"
  "${as_root[@]}" apt-get -qq update >&2 &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

can_sudo() {
  sudo -n true 2>/dev/null || { [[ -t 0 ]] && id -nG | grep -qwE 'sudo|wheel|admin' && sudo -v; }
}

has_gpu() { [[ $(nvidia-smi -L 2>/dev/null) == *"GPU "[0-9]* ]]; }

# As "80-real;90-real". A GPU that is newer than the toolkit needs the default's PTX.
own_architectures() {
  local architecture all=()
  for architecture in $(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d . | sort -u); do
    nvcc --list-gpu-code | grep -qx "sm_$architecture" || { all=() && break; }
    all+=("$architecture-real")
  done
  (IFS=';' && echo "${all[*]:-all-major}")
}

build_jobs() { echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc | awk '{ print ($1 < 16 ? $1 : 16) }')}"; }

# build_preset PRESET EXTRA_PACKAGES [CMAKE_OPTION...]
# CMake knows best what is there, modules included, so packages are installed only if it fails.
build_preset() {
  local preset=$1 log extra
  read -ra extra <<<"$2"
  shift 2
  if ! command -v mpirun >/dev/null || ! log=$(cmake --preset "$preset" "$@" 2>&1); then
    if ! install_packages "${base_packages[@]}" "${extra[@]}"; then
      sed -n '/^CMake Error/,+4p' <<<"${log:-}" >&2
      give_up "cannot build until what is missing is there"
    fi
    install_packages "$toml_package" || true
    log=$(cmake --preset "$preset" --fresh "$@" 2>&1) || give_up "$log"
  fi
  grep '^-- gpumuster' <<<"$log" >&2
  cmake --build --preset "$preset" --parallel "$(build_jobs)" >&2
}

# set_up_python EXTRAS [MODULE...]
# Makes .venv, with gpumuster-job and gpumuster-analyze in it and these modules importable.
set_up_python() {
  local extras=$1 needed imports
  shift
  needed="import click, h5py, jinja2, matplotlib, numpy, pandas, tabulate${*:+, $(IFS=, && echo "$*")}"
  imports="$needed, ClusterShell, prometheus_client"
  if [[ -x .venv/bin/gpumuster-job ]] && .venv/bin/python -c "$imports, gpumuster" 2>/dev/null; then
    return
  fi
  if [[ ! -e .venv/bin/pip ]] && python3 -c "$imports" 2>/dev/null; then
    borrow_python_packages
  elif ! install_python_packages "$extras"; then
    python3 -c "$needed" 2>/dev/null || give_up "pip failed; without a network, load a Python that can: $imports"
    say "pip failed. This Python will do for one node; several need ClusterShell, and --format prometheus needs prometheus_client."
    borrow_python_packages
  fi
}

install_python_packages() {
  python3 -c 'import ensurepip' 2>/dev/null || install_packages python3 python3-venv || return
  [[ -e .venv/bin/pip ]] || python3 -m venv --clear .venv || return
  .venv/bin/pip install --quiet --disable-pip-version-check --retries 2 --editable "analysis${1:+[$1]}" >&2
}

# With no network there is no build back end either, so the package is linked in by hand.
borrow_python_packages() {
  local packages
  python3 -m venv --clear --without-pip .venv
  packages=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  { echo "$PWD/analysis" && python3 -c 'import sys; print(*filter(None, sys.path), sep="\n")'; } >"$packages/gpumuster.pth"
  write_command gpumuster-analyze gpumuster.cli
  write_command gpumuster-job gpumuster.launch.job.command
}

# write_command NAME MODULE
# The second line starts Python for the shell, and is a string for Python. A first line could hold
# no path with a space in it.
write_command() {
  cat >".venv/bin/$1" <<END
#!/bin/sh
'''exec' ${PWD@Q}/.venv/bin/python "\$0" "\$@" #'''
from $2 import main
main()
END
  chmod +x ".venv/bin/$1"
}
