#!/usr/bin/env bash
# Installs what is missing, builds, and runs every test. Arguments go to pytest.
# Tests that need a GPU, root or a browser skip, with the reason, where there is none.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
# shellcheck source=jobs/setup.sh
source jobs/setup.sh

# With a GPU, the tests have something to run on even without Kokkos.
kokkos=ON
! has_gpu || kokkos=AUTO
build_preset tests libgtest-dev -DGPUMUSTER_KOKKOS=$kokkos
set_up_python test pytest hypothesis

if ((EUID == 0)); then
  command -v git >/dev/null || install_packages git || true
  command -v slurmctld >/dev/null || install_packages slurmctld slurmd slurm-client munge iproute2 || true
  # Not openssh-server, whose package would start a server on this machine.
  command -v ibsim >/dev/null || install_packages ibsim-utils infiniband-diags || true
  # Ubuntu's chromium package is a snap, which containers cannot run.
  if ! command -v chromium >/dev/null && grep -qx ID=debian /etc/os-release; then
    install_packages chromium || true
  fi
fi
if command -v chromium >/dev/null && [[ -e .venv/bin/pip ]]; then
  (set_up_python test,browser playwright pypdf) || true
fi

status=0
ctest --preset tests --parallel 2 --progress || status=1
.venv/bin/python -m pytest "$@" || status=1
exit $status
