"""`nccl` and `pairs` on fake GPUs and a fake NCCL, through the real rounds and the real verdict.
tests/fakes/fake_fabric.hpp has the faults, and the drill has one scenario for each finding."""

import itertools
import json
from pathlib import Path

import pytest

import gpumuster
from gpumuster.machine.rates import with_rates
from gpumuster.views.report.link_figures import pair_matrices
from launching import FAULTY, analyze, mpirun, mpirun_each, rows_of, run

GPU = "GPU-n1-2"


def measure(gpus_on, faults="", *arguments, only="pairs,nccl", output="r.h5"):
    ranks = [
        f"SLURMD_NODENAME=n{node + 1} FAKE_GPUS={gpus}"
        for node, gpus in enumerate(gpus_on)
        for _ in range(gpus)
    ]
    options = ["--only", only, "-o", output, *(arguments or ("--elements", "2^26"))]
    return mpirun_each(
        ranks, FAULTY, "run", "--suite", "quick", *options, env={"FAKE_FAULTS": faults}
    )


def judged(path="r.h5", baseline=None):
    return gpumuster.verdict(gpumuster.load(path), baseline=baseline and gpumuster.load(baseline))


def said(result):
    return [(found.verdict, found.component, found.cause) for found in result.findings]


def test_every_collective_runs_in_every_scope_with_its_bus_bandwidth_and_transport():
    result = measure([3, 3], "GPU-n2-1/rail/no-gpudirect", "--elements", "2,2^28")
    assert result.returncode == 0
    results = gpumuster.load("r.h5")
    rows = with_rates(results, results.results).join(results.cases, on="case")
    assert set(rows.status) == {"ok"}
    assert results.attrs["nccl_version"] == "2.28.9"

    large = rows.query("benchmark == 'nccl' and bytes > 1e9 and attempt == 1")
    # The fake moves what a ring would at the rate of the slowest way, which is the bus bandwidth.
    for scope, teams, rate in (("node", 2, 370), ("rail", 3, 48), ("job", 1, 144)):
        own = large[large.scope == scope]
        assert set(own.collective) == {"allreduce", "allgather", "reduce-scatter", "all-to-all"}
        assert (len(own), own.team.nunique()) == (4 * 6, teams)
        assert list(own.bus_gb_per_s) == pytest.approx([rate] * 24, rel=0.005)
    assert rows.query("collective == 'allreduce'").bytes.min() == 8
    rails = large.query("scope == 'rail'").groupby("rank").path.first()
    assert list(rails) == ["NET/IB/GDRDMA", "NET/IB", "NET/IB/GDRDMA"] * 2

    for _, copies in rows.query("scope == 'pair' and bytes > 1e9").groupby("variant"):
        each_way = [*itertools.permutations(range(3), 2), *itertools.permutations(range(3, 6), 2)]
        assert sorted(zip(copies["rank"], copies.partner, strict=True)) == each_way
        assert set(copies.path) == {"nvlink"}
        assert list(copies.gb_per_s) == pytest.approx([370] * 12)

    verdict = judged()
    assert (verdict.findings, set(verdict.gpus.verdict)) == ([], {"pass"})
    assert any("GPUDirect RDMA off for 2 of 6 GPUs" in line for line in verdict.checked)
    assert not {"links between GPUs", "the network"} & set(verdict.not_checked)
    table = analyze("summary", "r.h5").stdout.split("\n\n")[1]
    assert result.stdout.split("\n\n")[0].split() == table.split()
    titles = [axes.get_title() for axes in pair_matrices(results, verdict).axes]
    assert "median of 2 nodes, by kernel\nGB/s by nvlink" in titles
    assert analyze("report", "r.h5", "-o", "r.html", "--plots", "plots").returncode == 0
    assert {"pairs.png", "collectives.png"} <= {path.name for path in Path("plots").iterdir()}


@pytest.mark.parametrize(
    ("faults", "cure"), [("*/nccl/absent", "LD_LIBRARY_PATH"), ("*/nccl/version=21205", "2.14")]
)
def test_without_nccl_the_rows_are_skipped_and_the_verdict_says_so(faults, cure):
    assert measure([2], f"{faults},*/links/hidden").returncode == 3
    rows = rows_of()
    assert set(rows.status) == {"skipped"}
    assert all(cure in message for message in rows.query("impl == 'nccl'").message)
    untested = "; ".join(judged().not_checked)
    assert all(words in untested for words in ("links between GPUs", "cannot reach", cure))


def test_a_lone_gpu_skips_both(one_gpu_on_a_node):
    assert run(FAULTY, "run", "--only", "sum,pairs,nccl", "-o", "r.h5").returncode == 0
    assert list(rows_of().query("benchmark != 'sum'").status) == ["skipped"] * 2
    assert (judged().findings, list(judged().gpus.verdict)) == ([], ["pass"])


def test_nccl_carries_every_pair_when_it_is_asked_for():
    assert measure([3], "", "--impl", "nccl", "--elements", "2^20", only="pairs").returncode == 0
    rows = rows_of()
    assert list(zip(rows.impl, rows.status, strict=True)) == [("nccl", "ok")] * 6


def test_nccl_carries_only_the_pairs_that_cannot_map_each_other():
    assert measure([3], "GPU-n1-0/links/no-p2p-to-GPU-n1-2", only="pairs").returncode == 0
    rows = rows_of().query("scope == 'pair' and status == 'ok'")
    by_nccl = rows[rows.impl == "nccl"]
    assert set(zip(by_nccl["rank"], by_nccl.partner, by_nccl.path, strict=True)) == {
        (0, 2, "host SYS"),
        (2, 0, "host SYS"),
    }
    assert len(rows) == 2 * 4 + 2
    assert judged().findings == []


@pytest.mark.parametrize(
    ("gpus_on", "faults", "expected"),
    [
        ([5], f"{GPU}/links/wrong", ("fail", GPU, "gpu-link-error")),
        ([4], f"{GPU}/links/wrong-to-GPU-n1-0", ("fail", "n1", "gpu-fabric-error")),
        ([4], f"{GPU}/links/broken", ("fail", GPU, "gpu-error")),
        ([4, 4], f"{GPU}/links/slow=2", ("fail", GPU, "slow-gpu-link")),
        ([4, 4], f"{GPU}/links/slow-to-GPU-n1-0=2", ("fail", "n1", "slow-gpu-fabric")),
        ([1] * 7, "GPU-n7-0/rail/slow=2", ("fail", "n7", "slow-network")),
        ([1] * 6, "GPU-n2-0/rail/wrong-to-GPU-n6-0", ("fail", "n2 and n6", "path-error")),
    ],
)
def test_a_collective_alone_narrows_its_fault_down(gpus_on, faults, expected):
    result = measure(gpus_on, faults, only="nccl")
    assert result.returncode == int("slow" not in faults)
    assert said(judged()) == [expected]
    if "-to-GPU-n1-0" in faults:
        assert "(GPU-n1-0) and GPU 2 " in judged().findings[0].message
    # The others go on without what is at fault.
    last = rows_of().query("collective == 'all-to-all'")
    assert (last.status == "ok").sum() >= sum(gpus_on) - 2


@pytest.mark.parametrize(
    ("fault", "cause", "is_complete"),
    [
        ("hang", "gpu-link-error", True),
        ("error", "gpu-link-error", True),
        ("stuck", "hang", False),
        ("freeze", "lost", False),
    ],
)
def test_a_collective_that_hangs_names_its_cause_and_keeps_the_rest(fault, cause, is_complete):
    arguments = ("--elements", "2^26", "--deadline", 4)
    assert measure([4], f"{GPU}/links/{fault}", *arguments, only="sum,nccl").returncode == 1
    result = judged()
    assert (said(result), result.complete) == ([("fail", GPU, cause)], is_complete)
    assert list(result.gpus.verdict) == ["pass", "pass", "fail", "pass"]
    assert list(rows_of().query("benchmark == 'sum'").status) == ["ok"] * 4 * 6


def test_an_nccl_that_works_nowhere_blames_no_hardware():
    result = measure([2, 2], "*/links/error", only="nccl")
    assert (result.returncode, "the fake NCCL does not start" in result.stderr) == (2, True)
    result = analyze("verdict", "r.h5", "--json")
    answer = json.loads(result.stdout)
    assert (result.returncode, answer["exclude"]) == (2, [])
    assert [found["cause"] for found in answer["findings"]] == ["set-up"]


def test_a_slow_network_leaves_out_the_sizes_that_would_take_too_long():
    assert measure([1, 1], "*/rail/slow=500", "--deadline", 120, only="nccl").returncode == 0
    statuses = rows_of().groupby("bytes").status.agg(set)
    assert list(statuses) == [{"ok"}] * 3 + [{"skipped"}]
    assert any("a longer --deadline" in line for line in judged().not_checked)


@pytest.mark.parametrize(("gpus", "outcome"), [(2, "not-checked"), (4, "pass")])
def test_the_links_of_a_lone_node_pass_only_against_other_links(gpus, outcome):
    options = ("--only", "pairs", "--suite", "quick", "--elements", "2^26", "-o", "r.h5")
    assert mpirun(gpus, FAULTY, "run", *options, env={"FAKE_GPUS": str(gpus)}).returncode == 0
    checks = gpumuster.verdict(gpumuster.load("r.h5")).checks
    outcomes = {(tally.name, tally.outcome, len(tally.parts)) for tally in checks}
    assert {("gpu_links.speed", outcome, gpus), ("gpu_links.results", "pass", gpus)} <= outcomes


def test_a_lone_node_with_slow_links_fails_by_itself_against_a_baseline_and_in_compare():
    measure([3], output="before.h5")
    measure([3], "*/links/slow=2")
    assert judged("before.h5", "r.h5").findings == []
    for result in (judged(), judged(baseline="before.h5")):
        assert said(result) == [("fail", "n1", "slow-gpu-fabric")]

    result = analyze("compare", "before.h5", "r.h5")
    assert (result.returncode, result.stdout.count("regression: n1")) == (1, 1)
    assert "50% of" in result.stdout
    for unchanged in ("before.h5", "r.h5"):
        result = analyze("compare", "r.h5", unchanged)
        assert (result.returncode, result.stdout.splitlines()[-1]) == (
            0,
            "3 GPUs paired by UUID: no regression",
        )
