"""The burn-in, on stand-in GPUs."""

import re
import time
from pathlib import Path

import pytest

import gpumuster
from gpumuster.checks.soak import soaked_benchmarks, soaked_seconds
from gpumuster.launch.schedulers import Slurm
from gpumuster.views.report.soak_figures import speed_by_cycle
from launching import (
    FAULTY,
    TOP,
    analyze,
    finish,
    refusal,
    rows_of,
    run,
    start,
    wait_until,
)
from stand_ins import job, verdict_on

H100 = {"FAKE_MODEL": "NVIDIA H100 80GB HBM3"}
BETWEEN_GPUS = ("--suite", "quick", "--elements", "2^26")


def findings_in(path="r.h5"):
    return {found.component: found for found in gpumuster.verdict(gpumuster.load(path)).findings}


def test_a_healthy_soak_repeats_everything_for_the_time_asked_and_passes():
    names = ["memory", "compute", "sm", "pairs", "nccl", "link"]
    options = ("--only", ",".join(names), *BETWEEN_GPUS, "--soak", 4)
    assert job("r.h5", "n1 n2", *options, FAKE_WITH_LINK="1", **H100).returncode == 0
    results = gpumuster.load("r.h5")
    assert list(soaked_benchmarks(results).index) == names
    assert (soaked_seconds(results) >= 4).all()
    result = gpumuster.verdict(results)
    assert (result.findings, result.status()) == ([], 0)
    (line,) = [line for line in result.checked if line.startswith("a burn-in of ")]
    assert re.search(r"\d+ s in \d+ cycles?: memory test .* GEMM .* NCCL .* network", line)
    # The suite's own figures are said once, and not for each cycle.
    assert sum("allreduce in nodes" in line for line in result.checked) == 1
    panels = [axes.get_title() for axes in speed_by_cycle(results).axes]
    assert panels == ["memory test", "GEMM", "GPU pairs", "NCCL", "network"]


def test_late_and_brief_faults_say_when_and_cost_the_others_nothing():
    faults = [
        "GPU-n1-0/compute/wrong@3",
        "GPU-n2-0/compute/slow=1.12@2",
        "GPU-n3-1/memory/slow=1.5@3+",
        "GPU-n3-0/sm/slow=7@2",
    ]
    options = ("--only", "memory,compute,sm", "--soak", 8)
    assert job("r.h5", "n1 n2 n3", *options, faults=",".join(faults)).returncode == 1
    found = findings_in()
    assert {name: (each.verdict, each.cause) for name, each in found.items()} == {
        "GPU-n1-0": ("fail", "wrong-result"),
        "GPU-n2-0": ("fail", "slow-compute"),
        "GPU-n3-1": ("fail", "slow-memory"),
        "GPU-n3-0": ("fail", "slow-sm"),
    }
    assert re.search(r"\(cycle 3, \d+ s into the soak\)", found["GPU-n1-0"].message)
    assert re.search(r"in cycle 2 of \d+, \d+ s into the soak", found["GPU-n2-0"].message)
    assert "cycles, first in cycle 3, " in found["GPU-n3-1"].message
    assert "(seen in cycle 2, " in found["GPU-n3-0"].message
    seconds = soaked_seconds(gpumuster.load("r.h5"))
    assert 0 < seconds[0] < 8 <= seconds[1:].min()
    assert rows_of().query("rank == 0").cycle.max() == 3


@pytest.mark.parametrize(("fault", "benchmark"), [("wrong@2+", "nccl"), ("slow=3@2", "pairs")])
def test_a_link_that_goes_bad_in_a_later_cycle_is_traced_to_its_gpu(fault, benchmark):
    options = ("--only", f"compute,{benchmark}", *BETWEEN_GPUS, "--soak", 5)
    job("r.h5", "n1", *options, faults=f"GPU-n1-2/links/{fault}", gpus=3, **H100)
    (found,) = gpumuster.verdict(gpumuster.load("r.h5")).findings
    assert (found.verdict, found.component) == ("fail", "GPU-n1-2")
    assert "that was in cycle 2 of " in found.message


def test_a_lone_gpu_is_held_against_itself_and_only_a_soak_clears_it():
    options = ("--only", "compute", "--soak", 2)
    job("a.h5", "n1", *options, faults="*/compute/slow=1.4@2", gpus=1)
    job("b.h5", "n1", *options[:2], gpus=1)
    job("c.h5", "n1", *options, gpus=1)
    assert "of its usual speed, in cycle 2 of " in findings_in("a.h5")["GPU-n1-0"].message
    assert verdict_on("a.h5", "b.h5") == (1, [("fail", "GPU-n1-0", "slow-compute")])
    assert verdict_on("a.h5", "b.h5", "c.h5") == (0, [])
    assert "--time=0:21:00" in (ticket := analyze("ticket", "a.h5", "--node", "n1").stdout)
    assert "--soak 2" in ticket
    assert analyze("merge", "a.h5", "b.h5", "-o", "m.h5").returncode == 0
    assert [each >= 2 for each in soaked_seconds(gpumuster.load("m.h5"))] == [True, False]


@pytest.mark.parametrize(("fault", "cause"), [("hang", "hang"), ("freeze", "lost")])
def test_a_hang_ends_a_soak_of_days_long_before_its_turn_would(fault, cause):
    options = ("--only", "compute", "--soak", 72 * 3600, "--deadline", 2)
    # The turn is of ten minutes, which is longer than a test may take.
    result = job("r.h5", "n1 n2 n3", *options, faults=f"GPU-n2-0/compute/{fault}@1", gpus=1)
    (found,) = findings_in().values()
    assert (result.returncode, found.node, found.cause) == (1, "n2", cause)
    assert "(cycle 1, " in found.message


def test_a_turn_may_outlast_the_deadline_and_a_killed_soak_keeps_its_cycles():
    options = ("--only", "compute", "--soak", 30, "--deadline", 2, "-o", "r.h5")
    soaking = start(FAULTY, "run", *options, env={"FAKE_GPUS": "1"})
    wait_until(lambda: Path("r.h5").exists() and rows_of().cycle.max() > 0, pause=0.3)
    soaking.kill()
    finish(soaking)
    results = gpumuster.load("r.h5")
    assert (results.complete, results.ranks.status[0]) == (False, "ok")
    assert soaked_seconds(results)[0] > 2.9
    # Some thousand samples.
    assert rows_of().query("cycle == 1").sample_count.item() == 12


def test_a_soak_ends_when_no_gpu_is_left():
    options = ("--only", "compute", "--soak", 72 * 3600)
    assert job("r.h5", "n1", *options, faults="*/compute/error@1").returncode == 1
    assert list(soaked_seconds(gpumuster.load("r.h5"))) == [0, 0]


def test_a_soak_that_cannot_be_had_is_refused_with_the_cure():
    alone = run(FAULTY, "run", "--only", "sum,pairs", "--soak", 5, env={"FAKE_GPUS": "1"})
    assert "--soak would have no effect" in refusal(alone)
    # The suite before it needs time too.
    ends = {"SLURM_JOB_END_TIME": str(int(time.time()) + 14430)}
    cure = refusal(run(FAULTY, "run", "--soak", 14400, env=ends)).split()[-1]
    assert cure == "--time=4:20:00"
    assert cure in Slurm().job_command(["n1"], 1, ["--soak=1.44e4"])
    assert not list(Path().glob("*.h5"))


def test_the_soak_of_an_earlier_release_counts():
    results = gpumuster.load(TOP / "tests/data/format-1-xid.h5")
    assert 12 <= soaked_seconds(results)[0] < 13
    assert soaked_seconds(gpumuster.load(TOP / "tests/data/format-1-h100.h5"))[0] == 0
