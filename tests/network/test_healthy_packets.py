"""Healthy networks with real packets, as many times as GPUMUSTER_NETWORK_RUNS says."""

import os

import pytest

import gpumuster
from launching import FAULTY, REAL, needs_host_kokkos
from private_network import Network, needs_network

RUNS = int(os.environ.get("GPUMUSTER_NETWORK_RUNS", "0"))
pytestmark = [
    needs_network,
    needs_host_kokkos,
    pytest.mark.skipif(not RUNS, reason="set GPUMUSTER_NETWORK_RUNS; the drill has one run"),
]


@pytest.mark.parametrize("oversubscribed", [1, 2])
@pytest.mark.parametrize("repeat", range(RUNS or 1))
def test_three_healthy_leaves_give_no_finding(oversubscribed, repeat):
    options = ("--device", "cpu", "--suite", "quick", "--only", "link", "-o", "r.h5")
    assert Network(oversubscribed=oversubscribed).mpirun(REAL, "run", *options).returncode == 0
    run = gpumuster.load("r.h5")
    assert (run.components.path == "tcp, host memory").sum() == 9
    assert gpumuster.verdict(run).findings == []


@pytest.mark.parametrize("impl", ["ucx", "mpi"])
def test_busy_hosts_are_seldom_blamed(impl, capsys):
    # At this rate the processors are the limit, and not the cables.
    network = Network(leaves=1, per_leaf=4, rate=40_000, mpi_over="rail0", busy=True)
    program = ("env", "FAKE_GPUS=1", "FAKE_WITH_LINK=1", FAULTY)
    warned = failed = 0
    for repeat in range(RUNS):
        options = ("--suite", "quick", "--only", "link", "--impl", impl, "-o", f"{repeat}.h5")
        assert network.mpirun(*program, "run", *options).returncode == 0
        found = gpumuster.verdict(gpumuster.load(f"{repeat}.h5")).findings
        warned += any(each.verdict == "warn" for each in found)
        failed += any(each.verdict == "fail" for each in found)
    with capsys.disabled():
        print(f"\nbusy hosts, {impl}: of {RUNS} runs, {warned} warned and {failed} failed")
    assert warned + failed <= 1 + RUNS // 10
