"""The scripts in jobs/, submitted to a real Slurm of several nodes."""

import os
import signal
from pathlib import Path

import pytest
from private_slurm import SBATCH, column_of_nodes

import gpumuster
from launching import (
    FAULTY,
    REAL,
    analyze,
    needs_host_kokkos,
    pid_of_rank,
    refusal,
    rows_of,
    wait_until,
)

SMALL = ["--device", "cpu", "--suite", "quick", "--elements", "1000"]


@needs_host_kokkos
def test_a_clean_run_has_a_task_for_each_gpu(slurm):
    job = slurm.submit(
        "--nodes=3",
        "--gpus-per-node=4",
        SBATCH,
        *SMALL,
        "--only",
        "sum,dot,scan,allreduce,link,scaling",
    )
    status, log = slurm.wait(job)
    assert status == 0
    assert log.splitlines()[-1].startswith("12 ranks: ")
    assert column_of_nodes("gpus_allocated", f"gpumuster-{job}.h5") == {"n1": 4, "n2": 4, "n3": 4}
    assert "Findings" in Path(f"gpumuster-{job}.html").read_text()
    results = gpumuster.load(f"gpumuster-{job}.h5")
    assert (results.attrs["job"], results.attrs["cluster"], results.complete) == (job, "test", True)
    assert results.ranks.groupby(["node", "hostname"]).size().to_dict() == {
        (f"n{i}", f"n{i}.rack.test"): 4 for i in (1, 2, 3)
    }
    rows = rows_of(f"gpumuster-{job}.h5")
    assert set(rows.status) == {"ok"}
    assert set(rows.benchmark) == {"sum", "dot", "scan", "allreduce", "link", "scaling"}


@pytest.mark.parametrize(
    ("options", "launcher", "tasks"),
    [
        (["--gres=gpu:4", "--ntasks=7", "--distribution=cyclic"], None, 7),
        (["--gpus-per-task=1", "--ntasks=5"], None, 5),
        (["--gpus-per-node=4", "--ntasks-per-gpu=1", "--exclude="], None, 12),
        (["--gres=gpu:4"], "mpirun", 12),
    ],
)
def test_every_placement_gives_each_rank_its_own_gpu(slurm, fake_gpus, options, launcher, tasks):
    if launcher and slurm.run("salloc", "--nodes=2", launcher, "true").returncode != 0:
        pytest.skip("this mpirun can start nothing under this Slurm")
    env = fake_gpus | ({"GPUMUSTER_LAUNCHER": launcher} if launcher else {})
    assert slurm.wait(
        slurm.submit(
            "--nodes=3",
            *options,
            SBATCH,
            "--only",
            "sum",
            "-o",
            Path("my results.h5").resolve(),
            **env,
        )
    )[0] == (0 if tasks == 12 else 3)
    ranks = gpumuster.load("my results.h5").ranks
    assert (ranks.gpu_uuid.nunique(), ranks.node.nunique(), len(ranks)) == (tasks, 3, tasks)


def test_a_node_that_lost_a_gpu_is_a_finding_with_no_option(slurm, fake_gpus):
    job = slurm.submit("--gpus-per-node=4", SBATCH, "--only", "sum", FAKE_GPUS="3", **fake_gpus)
    status, log = slurm.wait(job)
    assert (status, "shows 3 of the 4 GPUs expected" in log) == (1, True)


def test_plain_srun_is_refused(slurm):
    assert "--mpi=pmix" in refusal(
        slurm.run("srun", "--nodes=2", "--ntasks=2", REAL, "run", *SMALL)
    )
    assert os.listdir() == []


def test_one_task_needs_no_mpi_option(slurm):
    assert slurm.run("srun", "--gres=gpu:1", FAULTY, "run", "--only", "sum").returncode == 0


@pytest.mark.parametrize("fault", ["hang", "freeze"])
def test_srun_returns_the_status_of_a_job_that_the_deadline_ended(slurm, fault):
    srun = ["srun", "--mpi=pmix", "--nodes=2", "--ntasks=2", "--gres=gpu:1"]
    result = slurm.run(
        *srun, FAULTY, "run", "--only", "dot", "--deadline", 3, FAKE_FAULTS=f"GPU-n2-0/dot/{fault}"
    )
    assert result.returncode == 1
    assert "rank 1 on n2" in result.stdout.splitlines()[-1]


def test_bad_input_is_the_jobs_status(slurm):
    status, log = slurm.wait(slurm.submit("--nodes=2", "--ntasks=2", SBATCH, "--only", "nothing"))
    assert (status, log.count("gpumuster: ")) == (2, 1)


def stuck_job(slurm, fake_gpus, *arguments):
    job = slurm.submit(
        "--nodes=2",
        "--gres=gpu:4",
        "--ntasks=4",
        "--ntasks-per-node=2",
        SBATCH,
        "--only",
        "sum,dot",
        "-o",
        "r.h5",
        *arguments,
        FAKE_FAULTS="GPU-n2-0/dot/hang",
        **fake_gpus,
    )
    wait_until(lambda: any("] dot" in path.read_text() for path in Path().glob("*.out")))
    return job


def test_a_hung_gpu_fails_the_job_and_its_node(slurm, fake_gpus):
    status, log = slurm.wait(stuck_job(slurm, fake_gpus, "--deadline", 5))
    assert status == 1
    assert "\nfail: n2 GPU 0 at 0000:00:00.0 (GPU-n2-0) hung in dot" in log
    excluded = analyze("verdict", "r.h5", "--exclude").stdout.strip()
    others = slurm.run("srun", f"--exclude={excluded}", "--nodes=15", "printenv", "SLURMD_NODENAME")
    assert set(others.stdout.split()) == {f"n{number}" for number in range(1, 17)} - {"n2"}


@pytest.mark.parametrize(
    ("rank", "how", "status"),
    [(2, signal.SIGKILL, "lost"), (0, signal.SIGKILL, "lost"), (2, signal.SIGABRT, "failed")],
)
def test_a_killed_or_crashed_rank_is_named(slurm, fake_gpus, rank, how, status):
    job = stuck_job(slurm, fake_gpus)
    os.kill(pid_of_rank(rank), how)
    exit_status, _ = slurm.wait(job)
    statuses = list(gpumuster.load("r.h5").ranks.status)
    if how == signal.SIGKILL and int(slurm.run("srun", "-V").stdout.split()[1][:2]) > 22:
        # With a newer Slurm and PMIx, all ranks may be killed with it.
        assert (exit_status, statuses) == (3, ["ok"] * 4) or statuses[rank] == status
        return
    assert (exit_status, statuses) == (1, [status if each == rank else "ok" for each in range(4)])
    assert len(rows_of().query("benchmark == 'sum'")) == 4 * 6


def test_scancel_keeps_what_was_finished_and_blames_nobody(slurm, fake_gpus):
    job = stuck_job(slurm, fake_gpus)
    slurm.run("scancel", job)
    assert "INCOMPLETE" in slurm.wait(job)[1]
    assert set(gpumuster.load("r.h5").ranks.status) == {"ok"}
    assert len(rows_of().query("benchmark == 'sum'")) == 4 * 6


@needs_host_kokkos
def test_64_ranks_on_16_nodes(slurm):
    job = slurm.submit(
        "--nodes=16",
        "--gres=gpu:4",
        SBATCH,
        *SMALL,
        "--only",
        "dot,link",
        "--dtype",
        "f64",
        "-o",
        "r.h5",
    )
    assert slurm.wait(job)[0] == 0
    rows = rows_of()
    assert set(rows.status) == {"ok"}
    assert len(rows.query("metric == 'allreduce'")) == 64
    assert len(rows.query("benchmark == 'link' and attempt == 1")) == 2 * 16
