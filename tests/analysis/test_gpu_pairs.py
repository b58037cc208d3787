"""The judgement of copies between GPUs, on made-up machines with noise."""

import itertools

import numpy as np
import pandas as pd
import pytest

import gpumuster
from gpumuster.file.merge import merge

BYTES = 1 << 28


def switched(one, other):
    return "nvlink", 370


def cube_mesh(one, other):
    """Each GPU has two links to two others, one link to two more, and none to the rest."""
    return {1: ("nvlink", 24), 2: ("nvlink", 24), 3: ("nvlink", 48), 4: ("nvlink", 48)}.get(
        one ^ other, ("host SYS", 9)
    )


def bridged(one, other):
    if one // 2 == other // 2:
        return "nvlink", 260
    return ("pcie PXB", 26) if one // 4 == other // 4 else ("pcie SYS", 18)


def machines(wiring, nodes=1, gpus=8, seed=0, change=None, first_node=0):
    """`change` takes a node, a sender, a receiver and a case, and gives a factor on the time, or a
    path and a rate."""
    random = np.random.default_rng(seed)
    places = list(itertools.product(range(first_node, first_node + nodes), range(gpus)))
    ranks = pd.DataFrame(
        [(f"n{node}", f"GPU-{node}-{gpu}", f"0000:0{gpu}:00.0") for node, gpu in places],
        columns=["node", "gpu_uuid", "pci_address"],
    ).assign(rank=range(len(places)), gpu_model="A", status="ok")
    cases = pd.DataFrame({"variant": ["by copy engine", "by kernel"]}).assign(
        benchmark="pairs", impl="cuda", dtype="", elements=BYTES // 4, bytes=BYTES, metric="device"
    )
    cases = cases.assign(role="team", scope="pair", resource="gpu-link")
    # Chips differ a little, and hosts by much more.
    chips, hosts = random.normal(1, 0.003, len(places)), random.normal(1, 0.06, first_node + nodes)
    rows = []
    for (rank, (node, one)), other, case in itertools.product(
        enumerate(places), range(gpus), (0, 1)
    ):
        if one != other:
            changed = change(node, one, other, case) if change else 1
            path, rate = changed if isinstance(changed, tuple) else wiring(one, other)
            noise = (
                random.normal(1, 0.005) if path == "nvlink" else random.normal(hosts[node], 0.03)
            )
            time = (
                BYTES / rate / 1e9 * chips[rank] * noise * (isinstance(changed, tuple) or changed)
            )
            partner = rank - one + other
            rows.append((rank, partner, min(rank, partner), case, path, time, 0.995 * time))
    results = pd.DataFrame(
        rows, columns=["rank", "partner", "team", "case", "path", "median", "median_low"]
    ).assign(status="ok", first_sample=0, sample_count=0)
    tables = {"ranks": ranks, "cases": cases, "results": results}
    return gpumuster.Run({"complete": 1}, tables, lambda start, stop: np.empty(0))


def said(run, baseline=None):
    findings = gpumuster.verdict(run, baseline=baseline).findings
    return [(found.verdict, found.component, found.cause) for found in findings]


def gpu_slowed(factor):
    return lambda node, one, other, case: factor if node == 0 and 2 in (one, other) else 1


@pytest.mark.parametrize("wiring", [switched, cube_mesh, bridged])
@pytest.mark.parametrize("nodes", [1, 2, 48])
def test_healthy_machines_give_no_finding_and_a_slow_gpu_is_named(wiring, nodes):
    assert said(machines(wiring, nodes, seed=nodes)) == []
    assert said(machines(wiring, nodes, seed=nodes, change=gpu_slowed(4))) == [
        ("fail", "GPU-0-2", "slow-gpu-link")
    ]


@pytest.mark.parametrize("gpus", [3, 4, 8])
def test_one_nvlink_of_eighteen_is_a_warning(gpus):
    assert said(machines(switched, 4, gpus, change=gpu_slowed(18 / 17))) == [
        ("warn", "GPU-0-2", "slow-gpu-link")
    ]


def test_a_gpu_that_only_sends_slowly_is_named_and_one_way_of_copying_is_not_enough():
    sends = machines(switched, change=lambda node, one, other, case: 2 if one == 5 else 1)
    assert said(sends) == [("fail", "GPU-0-5", "slow-gpu-link")]
    assert (
        said(machines(switched, change=lambda node, one, other, case: 1 + (one == 5) * case)) == []
    )


def test_one_slow_link_names_its_two_ends_and_neither_gpu():
    run = machines(switched, change=lambda node, one, other, case: 1 + ({one, other} == {1, 6}))
    (found,) = gpumuster.verdict(run).findings
    assert (found.component, found.cause) == ("n0", "slow-gpu-fabric")
    assert all(gpu in found.message for gpu in ("GPU-0-1", "GPU-0-6"))


def test_two_faults_at_once_are_two_findings():
    def change(node, one, other, case):
        return 2 if node == 1 and (3 in (one, other) or {one, other} == {0, 7}) else 1

    assert sorted(said(machines(switched, 3, change=change))) == [
        ("fail", "GPU-1-3", "slow-gpu-link"),
        ("fail", "n1", "slow-gpu-fabric"),
    ]


def test_a_pair_that_has_lost_its_path_is_held_against_the_path_that_it_should_have():
    def no_nvlink(node, one, other, case):
        return ("pcie SYS", 18) if node == 0 and 2 in (one, other) else 1

    def no_bridge(node, one, other, case):
        return ("pcie PIX", 26) if node == 0 and {one, other} == {2, 3} else 1

    (found,) = gpumuster.verdict(machines(switched, change=no_nvlink)).findings
    assert (found.component, "pcie SYS in place of nvlink" in found.message) == ("GPU-0-2", True)
    assert said(machines(bridged, 2, change=no_bridge)) == [("fail", "n0", "slow-gpu-fabric")]
    # Alone, it may never have had that bridge.
    assert said(machines(bridged, change=no_bridge)) == []
    assert said(machines(bridged, change=no_bridge), machines(bridged, seed=1, first_node=5)) == [
        ("fail", "n0", "slow-gpu-fabric")
    ]


def test_separate_jobs_are_held_against_each_other():
    jobs = [
        machines(switched, gpus=2, seed=node, first_node=node, change=lambda n, *_: 1 + (n == 1))
        for node in range(3)
    ]
    assert said(merge(jobs, list("abc"))) == [("fail", "n1", "slow-gpu-fabric")]
