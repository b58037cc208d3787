"""The whole program on a real GPU. Several ranks share it."""

import json
import subprocess
from pathlib import Path

import pytest

import gpumuster
from launching import (
    BUILD,
    FAULTY_ON_GPU,
    REAL,
    analyze,
    finish,
    mpirun,
    needs_gpu,
    refusal,
    rows_of,
    run,
    start,
    wait_until,
)

pytestmark = needs_gpu
RUN = [REAL, "run", "--suite", "quick", "-o", "r.h5"]


def test_four_ranks_give_the_global_answers_of_one():
    only = [
        "--only",
        "sum,dot,scan,allreduce,scaling",
        "--impl",
        "cuda,cuda-exact,cub,cublas,mpi",
        "--force",
    ]
    answers = []
    for ranks in (4, 1):
        assert (
            mpirun(ranks, *RUN, *only, "--share-gpu", "--elements", 2_000_012 // ranks).returncode
            == 0
        )
        rows = rows_of().query("metric == 'allreduce' and benchmark in ('sum', 'dot')")
        answers.append(rows.groupby(["impl", "benchmark", "dtype"]).answer.agg(["min", "max"]))
    assert answers[0].loc["cuda-exact"].equals(answers[1].loc["cuda-exact"])
    assert answers[0].to_numpy() == pytest.approx(answers[1].to_numpy(), rel=1e-4)


def test_every_benchmark_passes_and_leaves_evidence():
    names = "startup,launch,sync,texture,constant,memory,transfer,compute"
    assert run(*RUN, "--only", names, "--soak", 0.6).returncode == 0
    results, rows = gpumuster.load("r.h5"), rows_of()
    assert set(rows.status) == {"ok"}
    assert set(rows.benchmark) == set(names.split(","))
    watched = results.evidence.join(results.cases, on="case")
    assert set(watched.benchmark) == set(names.split(",")) - {"startup"}
    assert watched.temperature_c.between(5, 110).all()
    assert min(results.ranks.multiprocessors[0], results.ranks.max_sm_clock_mhz[0]) > 0
    assert list(gpumuster.verdict(results).gpus.verdict) == ["pass"]
    assert (
        rows.query("benchmark == 'memory' and cycle == 0").elements.item() * 8
        > 0.7 * results.ranks.memory_bytes[0]
    )
    phases = (
        rows.query("benchmark == 'startup'")
        .set_index("metric")["median"]
        .drop("driver_all_visible")
    )
    assert phases.drop("process").sum() == pytest.approx(phases["process"], rel=0.1)


def test_the_stresses_pass_on_a_healthy_gpu():
    assert run(*RUN, "--only", "compute,sm,overlap,pulse", "--soak", 4).returncode == 0
    results = gpumuster.load("r.h5")
    assert set(rows_of().status) == {"ok"}
    assert set(rows_of().query("benchmark == 'sm'").answer) == {results.ranks.multiprocessors[0]}
    result = gpumuster.verdict(results)
    assert (result.findings, list(result.gpus.verdict)) == ([], ["pass"])
    assert any(line.startswith("of their speed alone: ") for line in result.checked)


def test_every_type_gives_the_same_bits_twice():
    types = "f64,f32,tf32,bf16,f16,fp8,int8"
    assert mpirun(2, *RUN, "--only", "compute", "--dtype", types, "--share-gpu").returncode == 0
    rows = rows_of().query("status != 'skipped'")
    assert set(rows.groupby("dtype").answer.nunique()) == {1}


def test_one_flipped_bit_names_its_multiprocessor():
    result = run(FAULTY_ON_GPU, "run", "--only", "upset", "-o", "r.h5", env={"FAKE_REAL_GPU": "1"})
    (found,) = gpumuster.verdict(gpumuster.load("r.h5")).findings
    assert (result.returncode, found.cause) == (1, "wrong-result")
    assert "the f64 units of SM 17" in found.message


def test_a_hang_amid_a_soak_is_named_within_the_deadline():
    options = ("--suite", "quick", "--only", "compute", "--soak", 3600, "--deadline", 5)
    hangs = {"FAKE_REAL_GPU": "1", "FAKE_FAULTS": "*/compute/hang@1"}
    # It comes early in a turn of 120 s, and ends by itself after 30 s.
    result = run(FAULTY_ON_GPU, "run", *options, "-o", "r.h5", env=hangs)
    (found,) = gpumuster.verdict(gpumuster.load("r.h5")).findings
    assert (result.returncode, found.cause) == (1, "hang")
    assert "hung in compute soak" in found.message
    assert list(rows_of().query("cycle > 0").status) == ["timeout"]


def test_another_process_s_xid_is_observed_as_an_application_s():
    measuring = start(*RUN, "--only", "compute", "--soak", 12)
    wait_until(lambda: Path("r.h5").exists() and len(gpumuster.load("r.h5").results))
    assert run(BUILD / "stray-write").returncode == 0
    assert finish(measuring).returncode == 0
    seen = gpumuster.load("r.h5").observations.query("value == 31 and time > 0")
    assert list(seen.cause) == ["application-xid"]


def test_the_gate_does_not_deadlock_when_launches_block():
    assert (
        run(
            *RUN, "--only", "sum", "--elements", "2^20", env={"CUDA_LAUNCH_BLOCKING": "1"}
        ).returncode
        == 0
    )
    messages = rows_of().query("metric == 'device'").message
    assert list(messages.str.contains("without the gate")) == [True, True]


def test_a_size_that_does_not_fit_says_what_would():
    assert "or fewer would fit" in refusal(run(*RUN, "--elements", "2^37"))


def misbehave(name):
    command = [
        FAULTY_ON_GPU,
        *RUN[1:],
        "--share-gpu",
        "--only",
        f"{name},sum",
        "--elements",
        "2^20",
        "--deadline",
        4,
    ]
    assert mpirun(3, *command, env={"FAKE_REAL_GPU": "1"}).returncode == 1
    return gpumuster.load("r.h5").ranks


def test_a_kernel_that_outlasts_the_deadline_is_a_timeout():
    assert list(misbehave("overstay").status) == ["ok", "timeout", "ok"]
    assert len(rows_of().query("benchmark == 'sum' and status == 'ok'")) == 3 * 2 * 6


def test_a_rejected_launch_fails_that_case_alone():
    ranks = misbehave("rejected")
    assert list(ranks.status) == ["ok", "failed", "ok"]
    assert "CUDA error" in ranks.message[1]
    assert set(rows_of().query("benchmark == 'sum' or rank != 1").status) == {"ok"}


def test_the_audit_measures_every_row_and_feeds_no_verdict():
    result = run(REAL, "audit", "-o", "r.h5")
    assert result.returncode == 0
    assert result.stdout.count("wrong / right") == 10
    rows = rows_of().set_index("metric")
    assert rows.status["wrong: prefix sum of 2^26 floats, unsynchronised"] == "implausible"
    assert (
        rows["median"]["wrong runs, with a grid barrier"]
        == rows["median"]["wrong runs, with a launch for each step"]
        == 0
    )
    assert analyze("verdict", "r.h5").returncode == 0


def test_check_passes_an_idle_gpu_and_another_process_shows():
    assert {gpu["verdict"] for gpu in json.loads(run(REAL, "check", "--json").stdout)["gpus"]} == {
        "pass"
    }
    load = start(
        REAL, "run", "--only", "compute", "--soak", 60, "-o", "load.h5", stdout=subprocess.DEVNULL
    )
    try:
        load.stderr.readline()
        wait_until(lambda: run(REAL, "check").stdout.startswith("skipped"), 10)
        run(*RUN, "--only", "sum,compute")
    finally:
        load.terminate()
        load.wait()
    assert gpumuster.load("r.h5").evidence.other_processes.max() == 1
    (found,) = gpumuster.verdict(gpumuster.load("r.h5")).findings
    assert (found.cause, found.action) == ("other-process", "end-process")
