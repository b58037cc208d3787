"""Runs the programs under test."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import pytest

import gpumuster
from forked_analysis import analyze_in_a_fork

TOP = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GPUMUSTER_BUILD", TOP / "build")).resolve()
REAL = BUILD / "gpumuster"
FAULTY = BUILD / "gpumuster-faulty"
FAULTY_ON_GPU = BUILD / "gpumuster-faulty-gpu"
JOB = Path(sys.executable).with_name("gpumuster-job")
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith("SLURM")},
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "FAKE_SLEEPING_YIELD": "1",
    # Probing for other networks takes most of a short run.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    # So does looking at this machine's devices, in every rank.
    "HWLOC_COMPONENTS": "-opencl,-cuda,-nvml,-gl,-pci,-linuxio,-x86",
    # Most tests ask for the verdict themselves.
    "GPUMUSTER_ANALYZE": "",
    "OMP_NUM_THREADS": "2",
    # Its idle threads spin while numpy is imported.
    "OPENBLAS_NUM_THREADS": "1",
    # Open MPI keeps memory until the process ends.
    "ASAN_OPTIONS": "detect_leaks=0",
}


def start(*command, env=None, **options):
    environment = dict(ENVIRONMENT)
    if FAULTY in command:
        environment.pop("CUDA_VISIBLE_DEVICES", None)
        environment["SLURMD_NODENAME"] = "n1"
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        list(map(str, command)),
        env=environment | (env or {}),
        text=True,
        errors="replace",
        **pipes | options,
    )


def finish(process, timeout=300):
    try:
        out, err = process.communicate(timeout=timeout)
    finally:
        process.terminate()
    if process.returncode != 0:
        print(out, err)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def run(*command, timeout=300, **options):
    return finish(start(*command, **options), timeout)


def mpirun(ranks, *command, **options):
    return run(*MPIRUN, "-n", ranks, *command, **options)


def mpirun_each(settings, *command, **options):
    """A rank for each string of NAME=VALUE settings."""
    # Not by mpirun's colons, which crash Open MPI 5.0.7.
    rank = "PMI_RANK" if HAS_MPICH else "OMPI_COMM_WORLD_RANK"
    script = f'all=({shlex.join(settings)}); exec env ${{all[{rank}]}} "$@"'
    return mpirun(len(settings), "bash", "-c", script, "bash", *command, **options)


def analyze(*arguments, **options):
    if not options:
        return analyze_in_a_fork(list(map(str, arguments)))
    return run(sys.executable, "-m", "gpumuster", *arguments, **options)


def refusal(result):
    """The one message of a program that refused its input."""
    assert result.returncode == 2
    assert "Traceback" not in result.stderr
    (line,) = [line for line in result.stderr.splitlines() if line.startswith("gpumuster")]
    return line


def rows_of(path="r.h5"):
    results = gpumuster.load(path)
    return results.results.join(results.cases, on="case")


def wait_until(condition, seconds=120, pause=0.02):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(pause)


def processes_in(folder):
    """The ids of gpumuster's processes that work in that folder, with their environments."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").stat().st_ino == Path(folder).stat().st_ino and (
                process / "exe"
            ).readlink().name.startswith(("gpumuster", "fake-probe")):
                found[int(process.name)] = (process / "environ").read_bytes().split(b"\0")
        except OSError:
            continue
    return found


def pid_of_rank(rank, folder="."):
    setting = b"%s_RANK=%d" % (b"PMI" if HAS_MPICH else b"PMIX", rank)
    return min(pid for pid, settings in processes_in(folder).items() if setting in settings)


@cache
def listing():
    return run(REAL, "list").stdout if REAL.exists() else ""


HAS_MPICH = "MPICH" in listing()
MPIRUN = [
    "mpirun",
    "-disable-auto-cleanup" if HAS_MPICH else "--oversubscribe",
    "--bind-to",
    "none",
]
HAS_CUDA = "cuda_version" in listing()
HAS_GPU = HAS_CUDA and bool(shutil.which("nvidia-smi")) and run(REAL, "bind").returncode == 0
HAS_HOST_KOKKOS = "kokkos_backend" in listing() and "Cuda\n" not in listing()

needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
needs_no_gpu = pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")
needs_host_kokkos = pytest.mark.skipif(not HAS_HOST_KOKKOS, reason="needs Kokkos for the host")
