"""One sick GPU must not cost the run."""

import os
import signal
import time

import pytest

import gpumuster
from launching import (
    FAULTY,
    MPIRUN,
    analyze,
    finish,
    listing,
    mpirun,
    mpirun_each,
    pid_of_rank,
    processes_in,
    rows_of,
    start,
    wait_until,
)

RUN = [FAULTY, "run", "-o", "r.h5"]
DEADLINE = 3


def with_fault(faults, *arguments):
    return mpirun(4, *RUN, *arguments, env={"FAKE_FAULTS": faults})


def statuses():
    return list(gpumuster.load("r.h5").ranks.status)


def only(rank, status):
    return [status if each == rank else "ok" for each in range(4)]


def team_sizes(benchmark):
    rows = rows_of().query("benchmark == @benchmark and metric == 'allreduce' and status == 'ok'")
    return dict(zip(rows["rank"], rows.answer, strict=True))


@pytest.mark.parametrize(
    ("fault", "phase", "cause"),
    [
        ("try/802", "trying the GPU", "CUDA error 802; likely cause: the fabric manager"),
        ("try/crash", "trying the GPU", "killed by signal 9"),
        ("open/2", "opening the GPU", "another process holds the GPU's memory"),
    ],
)
def test_a_gpu_that_fails_to_start_becomes_rows(fault, phase, cause):
    result = with_fault(f"GPU-n1-0/{fault}")
    assert result.returncode == 1
    last = result.stdout.splitlines()[-1]
    assert last.startswith("failed: rank 0 on n1 GPU")
    assert f" at 0000:00:00.0 (GPU-n1-0), in {phase}" in last
    assert cause in last
    assert gpumuster.load("r.h5").complete
    assert set(rows_of().query("rank == 0 and benchmark == 'dot'").status) == {"failed"}
    assert team_sizes("compute") == {1: 3, 2: 3, 3: 3}


def test_a_node_without_a_driver_does_not_pass():
    result = mpirun_each(
        ["SLURMD_NODENAME=a", "SLURMD_NODENAME=b"], *RUN, env={"FAKE_FAULTS": "b/survey/35"}
    )
    assert (result.returncode, statuses()) == (1, ["ok", "failed"])
    assert analyze("verdict", "r.h5", "--exclude").stdout == "b\n"


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("error", "failed"),
        ("wrong", "wrong"),
        ("error-in-team", "failed"),
        ("wrong-in-team", "wrong"),
    ],
)
def test_a_fault_in_one_case_is_held_against_that_rank_alone(fault, status):
    assert with_fault(f"GPU-n1-2/dot/{fault}").returncode == 1
    assert statuses() == only(2, status)
    assert team_sizes("dot") == {0: 3, 1: 3, 3: 3}
    assert team_sizes("compute") == dict.fromkeys(range(4), 4)


def test_a_rate_above_peak_is_no_pass():
    assert with_fault("GPU-n1-1/dot/too-fast").returncode == 3
    assert statuses() == only(1, "implausible")
    assert gpumuster.verdict(gpumuster.load("r.h5")).gpus.verdict[1] == "inconclusive"


@pytest.mark.parametrize("where", ["try", "startup"])
def test_a_gpu_that_hangs_in_its_child_does_not_take_its_rank(where):
    assert with_fault(f"GPU-n1-1/{where}/hang", "--deadline", DEADLINE).returncode == 1
    assert statuses() == only(1, "timeout")
    assert gpumuster.load("r.h5").complete
    assert team_sizes("compute") == {0: 3, 2: 3, 3: 3}
    assert not processes_in(".")


@pytest.mark.parametrize(
    ("rank", "fault", "status"),
    [
        (2, "hang", "timeout"),
        (0, "hang", "timeout"),
        (1, "hang-in-team", "timeout"),
        (1, "freeze", "lost"),
        (0, "freeze", "lost"),
        (3, "freeze-in-team", "lost"),
    ],
)
def test_the_deadline_names_the_rank_that_hung_and_keeps_the_rest(rank, fault, status):
    job = start(
        *MPIRUN,
        "-n",
        4,
        *RUN,
        "--only",
        "sum,dot,compute",
        "--deadline",
        DEADLINE,
        env={"FAKE_FAULTS": f"GPU-n1-{rank}/dot/{fault}"},
    )
    wait_until(lambda: os.path.exists("r.h5"))
    result = finish(job, timeout=DEADLINE + 15)
    assert result.returncode == 1
    assert result.stdout.splitlines()[-1].startswith(
        f"{status}: rank {rank} on n1 GPU {rank} at 0000:0{rank}:00.0 (GPU-n1-{rank}), in dot"
    )
    if "Open MPI v4" in listing():
        assert "MPI_ABORT" not in result.stderr
    assert "no hardware is blamed" not in result.stderr
    assert statuses() == only(rank, status)
    assert not gpumuster.load("r.h5").complete
    rows = rows_of()
    assert len(rows.query("benchmark == 'sum' and status == 'ok'")) == 4 * 6
    assert set(
        rows.query("benchmark == 'dot' and metric == 'device' and status == 'ok'")["rank"]
    ) >= set(range(4)) - {rank}
    assert status in set(rows.query("rank == @rank").status)
    assert not rows.duplicated(["rank", "case"]).any()
    assert os.listdir() == ["r.h5"]


def test_a_driver_call_that_never_returns_is_named():
    result = with_fault("GPU-n1-3/open/hang", "--deadline", DEADLINE)
    assert (result.returncode, statuses()) == (1, only(3, "timeout"))
    assert "in opening the GPU" in result.stdout


def test_a_suspended_job_is_not_taken_for_a_hung_one():
    job = start(
        *MPIRUN,
        "-n",
        2,
        *RUN,
        "--only",
        "sum,dot",
        "--deadline",
        DEADLINE,
        env={"FAKE_PAUSE": "0.7", "FAKE_GPUS": "2"},
    )
    wait_until(lambda: os.path.exists("r.h5"))
    ranks = [pid_of_rank(rank) for rank in range(2)]
    for pid in ranks:
        os.kill(pid, signal.SIGSTOP)
    time.sleep(DEADLINE + 1)
    for pid in ranks:
        os.kill(pid, signal.SIGCONT)
    assert finish(job).returncode == 0


def test_a_slow_gpu_is_measured_again_and_named_with_its_cause():
    result = with_fault("GPU-n1-1/compute/slow,GPU-n1-1/nvml/brake,GPU-n1-2/sum/slow-once")
    assert [
        line.split(" GPU")[0] for line in result.stdout.splitlines() if line.startswith("suspect")
    ] == ["suspect: rank 1 on n1"]
    attempts = rows_of().query("rank == 2 and benchmark == 'sum' and metric == 'device'")
    assert list(zip(attempts.attempt, attempts["median"], strict=True)) == [(1, 2e-3), (2, 1e-3)]
    verdict = analyze("verdict", "r.h5")
    assert verdict.returncode == 1
    finding, *others, tally = verdict.stdout.partition("\n\n")[2].splitlines()
    assert {line.partition(":")[0] for line in others} == {"checked", "not checked"}
    assert finding.startswith(
        "fail: n1 GPU 1 at 0000:01:00.0 (GPU-n1-1) runs at 50% of the speed of GPUs of the same"
    )
    assert "measured twice); likely cause: a power brake. " in finding
    assert "seen: n1 GPU 1 at 0000:01:00.0 (GPU-n1-1) shows a power brake" in result.stdout
    assert "1 fail, 3 pass" in tally


def test_a_nodes_ranks_start_up_in_turns_and_together():
    assert with_fault("", "--only", "startup").returncode == 0
    turns = rows_of().query("metric == 'context' and variant == 'alone'")
    assert list(turns["rank"]) == [0, 1, 2, 3]
    assert turns.started.is_monotonic_increasing
    assert len(rows_of().query("metric == 'context' and variant == 'together'")) == 4


def in_turns(*arguments, **env):
    return mpirun(4, *RUN, "--only", "transfer", *arguments, env={"FAKE_TURNS": "1", **env})


def test_turns_follow_each_other_with_no_set_up_between_them():
    pause = 2
    assert in_turns(FAKE_PAUSE=str(pause)).returncode == 0
    turns = rows_of()
    assert list(turns["rank"]) == [0, 1, 2, 3]
    assert turns.started.is_monotonic_increasing
    assert turns.ended.max() - turns.started.min() < pause


def test_a_gpu_that_fails_its_set_up_costs_no_other_its_turn():
    assert in_turns(FAKE_FAULTS="GPU-n1-1/transfer/error-in-set-up").returncode == 1
    assert list(rows_of().status) == only(1, "failed")


def test_a_gpu_that_hangs_in_the_set_up_before_the_turns_is_named():
    result = in_turns("--deadline", DEADLINE, FAKE_FAULTS="GPU-n1-2/transfer/hang-in-set-up")
    assert result.returncode == 1
    assert statuses() == only(2, "timeout")
