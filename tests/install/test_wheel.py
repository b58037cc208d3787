"""The wheel, in a fresh virtual environment."""

import os
import re
import shutil
import zipfile
from pathlib import Path

import h5py
import pytest

from launching import HAS_GPU, TOP, needs_gpu, run
from wheel_install import BARE

QUICK = ["--device", "cpu", "--suite", "quick", "--only", "sum,dot,scan,allreduce", "-o", "r.h5"]
# In a mount namespace, where the files are gone only for the command that follows.
WITHOUT_LIBRARIES = """
mkdir -p layers
mount -t tmpfs layers layers
mkdir layers/{upper,work,usr}
mount -t overlay usr -o lowerdir=/usr,upperdir=layers/upper,workdir=layers/work layers/usr
rm -f layers/usr/bin/{mpi,orte}*
find layers/usr/lib/*-linux-gnu layers/usr/local -xdev ! -type d -regextype egrep -regex \\
  '.*/lib(mpi|open-|hdf5|hwloc|pmix|uc[mpst]|fmt|cublas|nccl|trilinos|xml2|sz|aec)[^/]*' -delete
mount --bind layers/usr /usr
exec "$@"
"""


def mpi_of_the_run():
    with h5py.File("r.h5") as file:
        return file.attrs["mpi_version"].removeprefix("Open MPI v")


def version_of(mpirun):
    return re.search(r"\d+\.\d+\.\d+", run(mpirun, "--version").stdout)[0]


def test_it_holds_the_programs_and_no_path_of_the_build(wheel_prefix):
    assert "manylinux_2_28" in os.environ["GPUMUSTER_WHEEL"]
    with zipfile.ZipFile(os.environ["GPUMUSTER_WHEEL"]) as wheel:
        assert any(name.endswith("hdf5-static/COPYING") for name in wheel.namelist())
    programs = list(wheel_prefix.glob("lib/*/site-packages/gpumuster_native/bin/*"))
    assert {"gpumuster", "gpumuster-probe", "gpumuster-mistakes"} == {p.name for p in programs}
    for program in programs:
        paths = re.findall(r"R(?:UN)?PATH.*\[(.*)\]", run("readelf", "-d", program).stdout)
        assert all(each.startswith("$ORIGIN") for path in paths for each in path.split(":"))
    assert os.access(wheel_prefix / "share/gpumuster/jobs/sweep.sh", os.X_OK)


def test_it_runs_where_no_mpi_hdf5_or_cuda_is_installed(wheel_prefix):
    hidden = ["unshare", "--mount", "bash", "-ec", WITHOUT_LIBRARIES, "-"]
    if run(*hidden, "true").returncode != 0:
        pytest.skip("needs root and overlayfs, to hide this machine's libraries")

    def without_libraries(program, *arguments):
        return run(*hidden, *BARE, wheel_prefix / "bin" / program, *arguments)

    result = without_libraries("gpumuster-job", *QUICK)
    assert (result.returncode, Path("r.html").exists()) == (0, True)
    assert mpi_of_the_run() == version_of(wheel_prefix / "bin/mpirun")
    with h5py.File("data.h5", "w") as file:
        file.create_dataset("x", data=[1e100, 1.5, -1e100], compression="gzip")
    result = without_libraries("gpumuster", "reduce", "data.h5", "x", "--device", "cpu")
    assert (result.returncode, "1.5" in result.stdout) == (0, True)


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs an Open MPI of this machine's own")
def test_the_sites_own_mpi_wins_also_in_an_activated_environment(wheel_prefix):
    path = f"PATH={wheel_prefix}/bin:{os.environ['PATH']}"
    assert run(*BARE, path, "gpumuster-job", *QUICK).returncode == 0
    assert mpi_of_the_run() == version_of("mpirun")


def test_another_makers_mpirun_is_passed_over(wheel_prefix):
    Path("mpirun").write_text("#!/bin/sh\necho HYDRA build details\n")
    Path("mpirun").chmod(0o755)
    job = wheel_prefix / "bin/gpumuster-job"
    assert run(*BARE, f"PATH={os.getcwd()}", job, *QUICK).returncode == 0
    assert mpi_of_the_run() == version_of(wheel_prefix / "bin/mpirun")


def test_it_reads_a_file_of_the_first_release(wheel_prefix):
    file = TOP / "tests/data/format-1-h100.h5"
    assert run(*BARE, wheel_prefix / "bin/gpumuster-analyze", "verdict", file).returncode == 0


@pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")
def test_without_a_driver_it_gives_one_line(wheel_prefix):
    result = run(*BARE, wheel_prefix / "bin/gpumuster-job")
    (line,) = (result.stdout + result.stderr).splitlines()
    assert (result.returncode, "no NVIDIA driver; install it" in line) == (2, True)


@needs_gpu
def test_it_measures_the_gpu(wheel_prefix):
    result = run(wheel_prefix / "bin/gpumuster-job", "--suite", "quick")
    assert (result.returncode, " pass; tested" in result.stdout.splitlines()[-1]) == (0, True)
