"""Runs every block of commands in the manual, on the private Slurm with stand-in GPUs."""

import os
import re
import shutil
import sys
from pathlib import Path

import h5py
import pytest

from fleets import Fleet
from launching import BUILD, FAULTY, HAS_GPU, HAS_HOST_KOKKOS, TOP, run, wait_until
from manual import PAGES, blocks_in

BLOCKS = {
    f"{page.stem}-{number}": block
    for page in PAGES
    for number, block in enumerate(blocks_in(page), 1)
    # tests/network runs these, on hosts that have ssh or Kubernetes.
    if page.stem != "without-slurm"
    # test_week.py runs that one, on a node that is drained.
    if "scontrol create reservation" not in block
    # And wheel_install.py this one, once there is a wheel.
    and "pip download" not in block
    # And test_dead_job.py these, where a job has died.
    and page.stem != "my-job-died"
    # And test_acceptance.py these, one after another.
    and page.stem != "accept"
}
NEEDS_GPU = r"gpumuster audit|compute-sanitizer|bare-nccl|(ratios|coverage)\.py|gpumuster-injected"
TAKES_MINUTES = (
    r"quickstart|build\.sh|pip |cmake |pytest|link_ratio|gpumuster-(scale|injected)|apptainer|spack"
)
BUILDS = r"quickstart|build\.sh|pip |cmake |apptainer|spack"


def write_programs():
    """A run is of one benchmark unless it names others, since a suite takes long on two cores."""
    Path("bin").mkdir()
    Path("bin/gpumuster").write_text(
        "#!/bin/bash\n"
        '[[ $1 != run || " $* " == *" --only "* ]] || set -- "$@" --only sum\n'
        f'[[ $1 != reduce && $* != *"--device cpu"* ]] || exec "{BUILD}/gpumuster" "$@"\n'
        f'exec "{FAULTY}" "$@"\n'
    )
    Path("bin/gpumuster").chmod(0o755)
    Path("my-job.sh").write_text("#!/bin/sh\n")


def write_results():
    Path("results").mkdir()
    names = ["fleet", "before", "after", "january", "february", "march", "results/1", "results/2"]
    for day, name in enumerate(names, 1):
        fleet = Fleet(seed=day)
        fleet.ranks.loc[0, "gpu_uuid"] = "GPU-1a2b3c4d"
        fleet.attrs["start_time"] = f"2030-01-0{day}T08:00:00Z"
        fleet.write(f"{name}.h5")
    with h5py.File("data.h5", "w") as file:
        file["fields/energy"] = file["x"] = file["y"] = [1.0, 2.0]


def skip_if_it_cannot_run(block):
    if re.search(NEEDS_GPU, block) and not HAS_GPU:
        pytest.skip("needs a GPU")
    if re.search(TAKES_MINUTES, block) and not os.environ.get("GPUMUSTER_WHOLE_MANUAL"):
        pytest.skip("takes minutes; set GPUMUSTER_WHOLE_MANUAL")
    if "--only link" in block and not HAS_HOST_KOKKOS:
        pytest.skip("needs Kokkos for the host")
    for tool in ("spack", "apptainer"):
        if block.startswith(tool) and not shutil.which(tool):
            pytest.skip(f"needs {tool}")


def run_in_a_checkout(block):
    assert run("git", "clone", "--quiet", TOP, "checkout").returncode == 0
    env = {"HOME": os.getcwd(), "PATH": os.environ["PATH"], "PYTHONPATH": ""}
    if re.search(BUILDS, block):
        assert run(sys.executable, "-m", "venv", "own").returncode == 0
        env["PATH"] = f"{os.getcwd()}/own/bin:{env['PATH']}"
    else:
        Path("checkout/build").symlink_to(BUILD)
        Path("checkout/.venv").symlink_to(sys.prefix)
        env["PATH"] = f"{BUILD}:{Path(sys.executable).parent}:{env['PATH']}"
    # The tests are what is running now.
    block = re.sub(r"(?m)^tests/run.sh.*", "", block)
    return run("bash", "-ec", block, cwd="checkout", env=env, timeout=7200)


@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_the_commands_succeed(request, block):
    skip_if_it_cannot_run(block)
    if re.search(f"{NEEDS_GPU}|{TAKES_MINUTES}", block):
        assert run_in_a_checkout(block).returncode == 0
        return
    slurm = request.getfixturevalue("slurm")
    write_programs()
    write_results()
    Path("jobs").symlink_to(TOP / "jobs")
    if "gpumuster reduce" in block and not HAS_GPU:
        block = re.sub(r"(?m)^gpumuster reduce .*", r"\g<0> --device cpu", block)
    # These nodes' network is one busy machine, whose speed must not decide the test.
    block = block.replace("--only link", "--only link --device cpu")
    programs = f"{os.getcwd()}/bin:{Path(sys.executable).parent}"
    result = slurm.run(
        *["bash", "-ec", block.replace("jobs/sweep.sh", "jobs/sweep.sh --poll 0.5")],
        PATH=f"{programs}:{os.environ['PATH']}",
        GPUMUSTER_BIN=programs,
        OMPI_MCA_rmaps_base_oversubscribe="1",
        PRTE_MCA_rmaps_default_mapping_policy=":oversubscribe",
    )
    assert result.returncode == 0
    wait_until(lambda: not slurm.run("squeue", "-h").stdout, 400, pause=0.2)
    for job in re.findall(r"Submitted batch job (\d+)", result.stdout):
        assert slurm.wait(job)[0] == 0
