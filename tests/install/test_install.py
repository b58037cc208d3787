"""What is installed works away from the checkout."""

import os
import shutil
import sys
import tarfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from launching import BUILD, HAS_CUDA, HAS_GPU, TOP, mpirun, run

DEVICE = ["--share-gpu"] if HAS_GPU else ["--device", "cpu"]


def install():
    assert run("cmake", "--install", BUILD, "--prefix", "first").returncode == 0
    return Path("first").rename("moved prefix").resolve()


def unpack_archive():
    assert run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", os.getcwd()).returncode == 0
    (archive,) = Path().glob("*.tar.gz")
    with tarfile.open(archive) as contents:
        top = contents.getnames()[0].split("/")[0]
    assert run("tar", "-xf", archive).returncode == 0
    return Path(top).resolve()


@pytest.mark.parametrize("get", [install, unpack_archive])
def test_the_program_runs_its_main_job(get):
    prefix = get()
    assert (
        mpirun(
            2,
            prefix / "bin/gpumuster",
            "run",
            *DEVICE,
            "--suite",
            "quick",
            "--only",
            "sum",
            "-o",
            "r.h5",
        ).returncode
        == 0
    )
    assert os.access(prefix / "share/gpumuster/jobs/health-check.sh", os.X_OK)
    assert {"gpumuster.sbatch", "common.sh"} <= set(os.listdir(prefix / "share/gpumuster/jobs"))
    assert (prefix / "include/gpumuster/grid_reduce.cuh").exists()
    assert not [
        path for path in prefix.rglob("*") if path.is_file() and bytes(BUILD) in path.read_bytes()
    ]


@pytest.mark.skipif(not HAS_CUDA, reason="needs CUDA")
def test_the_example_builds_as_a_project_of_its_own():
    shutil.copytree(TOP / "examples/conjugate_gradients", "example")
    architecture = "native" if HAS_GPU else "80"
    assert (
        run(
            "cmake",
            "-S",
            "example",
            "-B",
            "built",
            f"-DCMAKE_PREFIX_PATH={install()}",
            env={"CUDAARCHS": architecture},
        ).returncode
        == 0
    )
    assert run("cmake", "--build", "built").returncode == 0
    assert run("built/conjugate-gradients").returncode == (0 if HAS_GPU else 77)


def wheel():
    assert run(sys.executable, "-m", "pip", "wheel", "--no-deps", "copy/analysis").returncode == 0
    return next(Path().glob("*.whl"))


def git_url():
    if not shutil.which("git"):
        pytest.skip("needs git")
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Test"],
    ):
        assert run("git", "-C", "copy", *command).returncode == 0
    return f"git+{Path('copy').resolve().as_uri()}#subdirectory=analysis"


@pytest.mark.skipif(
    not Path(sys.executable).with_name("pip").exists() or not find_spec("pip"),
    reason="needs pip and its index",
)
@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_analysis_package_installs_and_finds_its_templates(source):
    shutil.copytree(
        TOP / "analysis", "copy/analysis", ignore=shutil.ignore_patterns(".*", "__pycache__")
    )
    assert (
        run(
            sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", source()
        ).returncode
        == 0
    )
    shutil.rmtree("copy")
    env = {"PYTHONPATH": "site"}
    assert (
        "/site/"
        in run(sys.executable, "-c", "import gpumuster; print(gpumuster.__file__)", env=env).stdout
    )
    assert (
        run(
            "site/bin/gpumuster-analyze",
            "report",
            TOP / "tests/data/format-1-h100.h5",
            "-o",
            "r.html",
            env=env,
        ).returncode
        == 0
    )
    assert "Findings" in Path("r.html").read_text()
