"""Seeded mixes of faults: looking at less never clears one, and more nodes blame no healthy one."""

import os
import random

import pytest

import gpumuster
from gpumuster.file.merge import merge
from stand_ins import job

SEEDS = range(int(os.environ.get("GPUMUSTER_SIMULATIONS", 5)))
BENCHMARKS = ["sum", "memory", "compute", "transfer", "sm", "pairs"]
# With the benchmark or source that shows it.
FAULTS = {
    "sum/wrong": "sum",
    "compute/slow=1.3": "compute",
    "compute/odd-bits": "compute",
    "memory/slow=1.3": "memory",
    "transfer/slow": "transfer",
    "sm/slow=17": "sm",
    "links/slow=2": "pairs",
    "links/wrong": "pairs",
    "nvml/remap-failed": "remapping",
    "nvml/sram=1": "sram-threshold",
    "nvml/replays=40": "pcie-replays",
    "nvml/nvlinks-up=17": "nvlinks",
    "nvml/recovery=1": "recovery-action",
}


def measured(path, nodes, faults=""):
    job(path, nodes, "--only", ",".join(BENCHMARKS), faults=faults)
    return gpumuster.load(path)


def without(run, name):
    """As if that benchmark had not run, or that source could not be read."""
    tables = dict(run.tables)
    tables["results"] = run.results[run.cases.benchmark.to_numpy()[run.results.case] != name]
    tables["sources"] = run.sources.assign(time=run.sources.time.mask(run.sources.source == name))
    return gpumuster.Run(run.attrs, tables, run.read_samples)


def judged(*runs):
    return gpumuster.verdict(merge(runs, ["r"] * len(runs)))


@pytest.mark.parametrize("seed", SEEDS)
def test_leaving_something_out_clears_nothing_and_healthy_nodes_blame_nothing(seed):
    chance = random.Random(seed)
    sick = dict(
        zip(chance.sample(["n1", "n2", "n3", "n4"], 2), chance.sample(list(FAULTS), 2), strict=True)
    )
    faults = ",".join(f"GPU-{node}-{chance.choice('01')}/{fault}" for node, fault in sick.items())
    print(faults)
    first, repaired = (
        measured("a.h5", "n1 n2 n3 n4", faults),
        measured("b.h5", " ".join(sick), "*/nvml/recovery=0"),
    )
    more = measured("c.h5", "n5 n6 n7")
    assert (
        judged(first).flagged_nodes(True) == judged(first, more).flagged_nodes(True) == sorted(sick)
    )
    assert judged(first, repaired, more).findings == []
    for name in [*(FAULTS[fault] for fault in sick.values()), chance.choice(BENCHMARKS)]:
        unseen = {node for node, fault in sick.items() if FAULTS[fault] == name}
        assert (
            unseen <= set(judged(first, without(repaired, name)).flagged_nodes(True)) <= set(sick)
        )
