"""Whatever ends the job, the path holds nothing yet or a whole file."""

import math
import os
import random
import shutil
import signal
import time
from pathlib import Path

import pytest

import gpumuster
from launching import (
    BUILD,
    FAULTY,
    MPIRUN,
    analyze,
    finish,
    mpirun,
    pid_of_rank,
    processes_in,
    refusal,
    rows_of,
    run,
    start,
    wait_until,
)
from mishaps import preloading_mishaps

RUN = [FAULTY, "run", "--only", "sum,dot,compute", "-o", "r.h5"]


def stuck_in_dot(*launcher):
    job = start(*launcher, *RUN, env={"FAKE_FAULTS": "GPU-n1-0/dot/hang"})
    for line in job.stderr:
        if "] dot, " in line:
            return job
    pytest.fail("it never came to dot")


def assert_cut_short():
    assert not gpumuster.load("r.h5").complete
    assert set(rows_of().query("benchmark == 'sum'").status) == {"ok"}
    assert os.listdir() == ["r.h5"]
    wait_until(lambda: not processes_in("."), 10)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_saves_and_is_no_finding(stop):
    job = stuck_in_dot()
    job.send_signal(stop)
    job.send_signal(stop)
    result = finish(job, 15)
    assert result.returncode == 3
    assert f"stopped by signal {stop.value}" in result.stdout
    assert_cut_short()
    assert analyze("verdict", "r.h5").returncode == 3
    assert f"INCOMPLETE: stopped by signal {stop.value}" in analyze("summary", "r.h5").stdout


def test_a_signal_to_one_rank_ends_all():
    job = stuck_in_dot(*MPIRUN, "-n", 3)
    os.kill(pid_of_rank(1), signal.SIGUSR1)
    assert finish(job, 15).returncode == 3
    assert_cut_short()


def test_ctrl_c_on_mpirun():
    job = stuck_in_dot(*MPIRUN, "-n", 3)
    job.send_signal(signal.SIGINT)
    assert finish(job, 15).returncode != 0
    assert_cut_short()


def test_a_killed_rank():
    assert mpirun(3, *RUN, env={"FAKE_FAULTS": "GPU-n1-1/dot/crash"}).returncode != 0
    assert_cut_short()


@pytest.mark.parametrize(("rank", "crash", "number"), [(1, "abort", 6), (0, "segfault", 11)])
def test_a_crashed_rank_is_named(rank, crash, number):
    result = mpirun(3, *RUN, env={"FAKE_FAULTS": f"GPU-n1-{rank}/dot/{crash}"})
    assert result.returncode == 1
    last = result.stdout.splitlines()[-1]
    assert last.startswith(f"failed: rank {rank} on n1")
    assert f"in dot cuda f32: its process crashed with signal {number}" in last
    assert_cut_short()


def test_a_crash_of_every_rank_blames_no_gpu():
    result = run(*RUN, env={"FAKE_FAULTS": "GPU-n1-0/dot/abort"})
    assert (result.returncode, "stopped by signal 6" in result.stdout) == (3, True)
    assert_cut_short()


def test_a_killed_rank_leaves_no_child():
    job = start(FAULTY, "run", env={"FAKE_FAULTS": "GPU-n1-0/startup/hang"})
    job.stderr.readline()
    wait_until(lambda: len(processes_in(".")) == 2)
    job.kill()
    finish(job, 15)
    wait_until(lambda: not processes_in("."), 10)


def test_100_runs_killed_at_random_moments_leave_no_unreadable_file():
    chance = random.Random(5)
    incomplete = 0
    # From the start of the first save, and from its end, however slow the disk is.
    for endings in [(".partial", ".h5"), ".h5"] * 50:
        job = start(*RUN)
        wait_until(
            lambda job=job, endings=endings: (
                job.poll() is not None or any(name.endswith(endings) for name in os.listdir())
            ),
            pause=0,
        )
        time.sleep(chance.choice([0, 0.003, 0.15]) * chance.random())
        job.kill()
        job.communicate()
        if os.path.exists("r.h5"):
            results = gpumuster.load("r.h5")
            assert len(results.samples) == results.results.sample_count.sum()
            incomplete += not results.complete
        for path in [*Path().glob("*.h5"), *Path().glob(".*.partial")]:
            path.unlink()
    assert incomplete >= 10


def first_and_last_size():
    """Of the files that a run saves."""
    Path("sizes").mkdir()
    shim = preloading_mishaps() | {"FAKE_STEPS": os.path.abspath("sizes")}
    assert run(*RUN, env=shim | {"FAKE_GPUS": "1"}).returncode == 0
    sizes = [path.stat().st_size for path in sorted(Path("sizes").glob("saved-*"))]
    shutil.rmtree("sizes")
    os.remove("r.h5")
    return sizes[0], sizes[-1]


def test_a_file_size_limit_keeps_the_last_good_file():
    result = run("prlimit", f"--fsize={sum(first_and_last_size()) // 2}", *RUN)
    assert result.returncode == 3
    assert result.stderr.count("cannot write r.h5: File too large") == 1
    assert not gpumuster.load("r.h5").complete
    assert os.listdir() == ["r.h5"]


# In sizes of the first save. A later one needs room beside it.
@pytest.mark.parametrize(("room", "status"), [(0.05, 2), (0.15, 2), (0.5, 2), (1.2, 3), (1.7, 3)])
def test_a_full_disk_is_a_clear_error(room, status):
    if not shutil.which("unshare") or run("unshare", "--mount", "true").returncode != 0:
        pytest.skip("needs root, to mount a small disk")
    kibibytes = math.ceil(room * first_and_last_size()[0] / 1024)
    Path("disk").mkdir()
    script = (
        f"mount -t tmpfs -o size={kibibytes}k small disk && cd "
        'disk && "$@"; status=$?; cp -a . ../left; exit $status'
    )
    result = run("unshare", "--mount", "bash", "-c", script, "bash", *RUN)
    assert result.returncode == status
    assert "No space left on device" in (refusal(result) if status == 2 else result.stderr)
    assert os.listdir("left") == ([] if status == 2 else ["r.h5"])
    if status == 3:
        assert not gpumuster.load("left/r.h5").complete
        assert "1000.0 GB/s" in result.stdout


def test_a_collector_holds_a_small_share_of_the_data():
    figures = []
    for ranks in (256, 1024):
        result = mpirun(3, BUILD / "gpumuster-scale", ranks, "r.h5")
        words = result.stdout.splitlines()[-1].split()
        figures.append(dict(zip(words[::2], map(float, words[1::2]), strict=True)))
    small, large = figures
    results = gpumuster.load("r.h5")
    assert results.results["rank"].nunique() == 1024
    assert len(results.samples) == results.results.sample_count.sum()
    if b"__asan_init" in FAULTY.read_bytes():
        pytest.skip("the sanitizer keeps freed memory")
    assert large["peak_bytes"] - small["peak_bytes"] < 0.3 * (
        large["file_bytes"] - small["file_bytes"]
    )
