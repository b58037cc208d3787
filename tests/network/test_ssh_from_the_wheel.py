"""Four hosts with ssh alone, from the wheel's install to the verdict, by the manual's commands.

The wheel has no stand-in GPUs, so the ranks run on the CPU.
"""

import os
import re
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from launching import run
from machines import HOME, Hosts, findings_in, needs_ssh, write
from manual import block_with

pytestmark = needs_ssh
JOB = block_with("--hosts 'n[1-4]' -o fleet.h5").strip() + " --device cpu --suite quick --force"


def bare_hosts(wheel):
    """With Python and a copy of PyPI's packages, and no MPI."""
    assert run(sys.executable, "-m", "pip", "download", "--dest", "index", wheel).returncode == 0
    Path("index", Path(wheel).name).unlink()
    hosts = Hosts(installed=False)
    python = Path(sys.base_prefix, "bin/python3")
    for machine in hosts.machines.values():
        settings = f"[global]\nno-index = true\nfind-links = {Path('index').resolve()}\n"
        write(machine.home / ".config/pip/pip.conf", f"{settings}no-compile = true\n")
        machine.shared = [Path(sys.base_prefix), Path("index").resolve()]
        write(machine.root / "bin/python3", f'#!/bin/sh\nexec "{python}" "$@"\n', 0o755)
        machine.mounts["/usr/local/bin"] = machine.root / "bin"
        for program in filter(None, map(shutil.which, ["mpirun", "orted", "prted"])):
            machine.cover(str(Path(program).resolve()), "")
    (hosts.home / "dist").mkdir()
    shutil.copy(wheel, hosts.home / "dist")
    return hosts


@pytest.mark.skipif("GPUMUSTER_WHEEL" not in os.environ, reason="set GPUMUSTER_WHEEL")
def test_healthy_with_a_slow_port_and_with_a_host_that_dies(monkeypatch):
    # Four installs take minutes.
    monkeypatch.setattr("private_network.run", partial(run, timeout=1800))
    hosts = bare_hosts(os.environ["GPUMUSTER_WHEEL"])
    file = hosts.home / "fleet.h5"
    assert hosts.run(f"set -e\n{block_with('scp dist/')}").returncode == 0

    result = hosts.run(f"{JOB} --only link,allreduce")
    print(result.stdout)
    assert (result.returncode, findings_in(file)) == (0, [])
    assert result.stdout.endswith("tested 4 of 4 nodes\n")
    assert file.with_suffix(".html").exists()

    healthy, hosts.network = hosts.network, replace(hosts.network, slow={"n2/0": 0.4})
    result = hosts.run(f"{JOB} --only link")
    print(result.stdout)
    assert (result.returncode, findings_in(file)) == (1, [("fail", "n2", "rail0", "slow-port")])

    hosts.network = healthy
    result = hosts.interrupted(f"{JOB} --only link --deadline 20", "] link", "power_off n3")
    assert (result.returncode, result.stdout) == (1, "")
    assert findings_in(file) == [("fail", "n3", "n3", "lost")]
    assert re.search(f"until a host died is in {HOME}/fleet-try1.h5", result.stderr)
    assert result.stderr.endswith("tested 3 of 4 nodes\n")
