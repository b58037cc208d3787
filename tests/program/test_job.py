"""gpumuster-job on this machine, outside Slurm."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest

import gpumuster
from gpumuster.launch.job.environment import for_open_mpi
from launching import (
    BUILD,
    FAULTY,
    HAS_CUDA,
    HAS_GPU,
    JOB,
    REAL,
    finish,
    mpirun,
    needs_gpu,
    needs_host_kokkos,
    processes_in,
    run,
    start,
    wait_until,
)

ON_THE_REAL_PROGRAM = {"GPUMUSTER_BIN": str(BUILD)}


@pytest.fixture
def fake_gpus():
    """The settings for four fake GPUs. The report is left out, since it takes longest."""
    Path("gpumuster").symlink_to(FAULTY)
    Path("gpumuster-analyze").write_text(
        f'#!/bin/sh\n[ "$1" != verdict ] || exec "{sys.executable}" -m gpumuster "$@"\n'
    )
    Path("gpumuster-analyze").chmod(0o755)
    return {
        "GPUMUSTER_BIN": os.getcwd(),
        "SLURMD_NODENAME": "n1",
        "GPUMUSTER_OUTPUT": "r.h5",
        "CUDA_VISIBLE_DEVICES": "0,1,2,3",
    }


def only_line(result):
    assert (result.returncode, result.stdout, list(Path().glob("*.h5"))) == (2, "", [])
    (line,) = result.stderr.splitlines()
    return line


def test_each_gpu_gets_a_rank_and_the_job_ends_with_the_report_and_the_verdict(fake_gpus):
    Path("gpumuster-analyze").unlink()
    # With nothing that a user would have to export.
    unset = [word for name in for_open_mpi({}) for word in ("-u", name)]
    result = run("env", *unset, "-u", "GPUMUSTER_OUTPUT", JOB, "--only", "sum", env=fake_gpus)
    assert result.returncode == 0
    assert result.stdout.endswith("4 GPUs: 4 pass; tested 4 of 4 GPUs on 1 of 1 node\n")
    (file,) = Path().glob("gpumuster-*.h5")
    assert "GPU-n1-3" in file.with_suffix(".html").read_text()


@pytest.mark.parametrize(
    ("faults", "arguments", "says"),
    [
        ("GPU-n1-2/sum/wrong", [], "GPU-n1-2"),
        # `run` by itself exits with 0 for this one.
        ("GPU-n1-2/sum/slow=2", [], "GPU-n1-2"),
        ("n1/survey/999", [], "CUDA error 999"),
        ("n1/survey/hang", ["--deadline", "2"], "did not end"),
        ("n1/survey/100", ["--expect-gpus", "4"], "0 of the 4 GPUs"),
    ],
)
def test_a_sick_gpu_or_driver_is_a_finding(fake_gpus, faults, arguments, says):
    result = run(JOB, "--only", "sum", *arguments, env=fake_gpus | {"FAKE_FAULTS": faults})
    assert result.returncode == 1
    assert re.search(f"(?m)^fail: .*{says}", result.stdout)


def test_a_teams_fault_reaches_the_log_even_if_no_verdict_does(fake_gpus):
    Path("gpumuster-analyze").write_text("#!/bin/sh\nexit 2\n")
    env = fake_gpus | {"FAKE_FAULTS": "GPU-n1-1/links/wrong"}
    result = run(JOB, "--only", "nccl", "--suite", "quick", env=env)
    assert result.returncode == 1
    assert re.search("(?m)^wrong: .*nccl allreduce", result.stdout)


@pytest.mark.parametrize("listed", ["3,1", "MIG-n1-3,MIG-n1-1"])
def test_only_the_listed_gpus_or_slices_get_ranks(fake_gpus, listed):
    result = run(JOB, "--only", "sum", env=fake_gpus | {"CUDA_VISIBLE_DEVICES": listed})
    assert result.returncode == 0
    assert list(gpumuster.load("r.h5").ranks.gpu_uuid) == ["GPU-n1-3", "GPU-n1-1"]


def test_slices_that_cuda_hides_get_ranks_too(fake_gpus):
    result = run(
        *("env", "-u", "CUDA_VISIBLE_DEVICES", JOB, "--only", "sum"),
        env=fake_gpus | {"FAKE_SLICES": "1"},
    )
    assert result.returncode == 0
    assert list(gpumuster.load("r.h5").ranks.gpu_uuid) == ["MIG-n1-0", "MIG-n1-1", "GPU-n1-2"]


@pytest.mark.parametrize(
    ("arguments", "env", "cure"),
    [
        (["--sute", "quick"], {}, "--sute"),
        ([], {"FAKE_GPUS": "0"}, "run on a GPU node"),
        ([], {"CUDA_VISIBLE_DEVICES": ""}, "--gres=gpu:N"),
        ([], {"GPUMUSTER_BIN": "", "PATH": ""}, "GPUMUSTER_BIN"),
        ([], {"SLURM_JOB_ID": "7", "PATH": ""}, "unset SLURM_JOB_ID"),
        ([], {"PATH": ""}, "install Open MPI"),
    ],
)
def test_what_cannot_start_is_one_line_with_the_cure(fake_gpus, arguments, env, cure):
    assert cure in only_line(run(JOB, *arguments, env=fake_gpus | env))


@pytest.mark.skipif(not HAS_CUDA or HAS_GPU, reason="needs CUDA, and a machine without a GPU")
def test_without_a_driver_the_cure_is_to_install_one():
    assert "there is no NVIDIA driver; install it" in only_line(run(JOB, env=ON_THE_REAL_PROGRAM))


@pytest.mark.skipif(not HAS_CUDA, reason="needs CUDA")
def test_with_too_old_a_driver_the_cure_is_to_update_it():
    Path("libcuda.so.1").symlink_to(BUILD / "libfake-old-driver.so")
    line = only_line(run(JOB, env=ON_THE_REAL_PROGRAM | {"LD_LIBRARY_PATH": os.getcwd()}))
    assert re.search(r"driver is for CUDA 11\.4, and this build for CUDA 1[23].*update", line)


@needs_gpu
def test_a_driver_that_shows_no_gpu_blames_no_hardware():
    env = ON_THE_REAL_PROGRAM | {"CUDA_VISIBLE_DEVICES": "99"}
    assert "run on a GPU node" in only_line(run(JOB, env=env))


@needs_host_kokkos
def test_the_cpu_needs_no_driver():
    arguments = ("--device", "CPU", "--suite=quick", "--only", "dot", "-or.h5")
    assert run(JOB, *arguments, env=ON_THE_REAL_PROGRAM).returncode == 0
    assert len(gpumuster.load("r.h5").ranks) == 2


def test_a_launcher_around_it_is_refused(fake_gpus):
    result = mpirun(2, JOB, env=fake_gpus)
    assert (result.returncode, "run it without mpirun" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("send", "stop"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)], ids=["kill", "^C"]
)
def test_a_signal_ends_the_ranks_and_blames_nobody(fake_gpus, send, stop):
    env = fake_gpus | {"FAKE_FAULTS": "GPU-n1-1/dot/hang"}
    job = start(JOB, "--only", "sum,dot", env=env, start_new_session=True)
    next(line for line in job.stderr if "] dot" in line)
    send(job.pid, stop)
    assert finish(job, timeout=60).returncode == 3
    assert not gpumuster.load("r.h5").complete
    wait_until(lambda: not processes_in("."), seconds=10)


def test_the_help_has_the_options_of_run():
    options = set(re.findall(r"--[a-z-]+", run(REAL, "run", "--help").stdout)) - {"--mpi"}
    text = run(JOB, "--help", env=ON_THE_REAL_PROGRAM).stdout
    assert options <= set(re.findall(r"--[a-z-]+", text))
    assert "mpirun" not in text


def test_all_programs_are_of_one_release():
    versions = [run(program, "--version").stdout.split()[1] for program in (REAL, JOB)]
    assert versions == [gpumuster.__version__] * 2
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text()
    assert re.findall(r"(?m)^## (.*)", changelog)[0] == gpumuster.__version__
