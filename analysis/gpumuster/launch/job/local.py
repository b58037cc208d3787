"""The command that starts the ranks on this machine, outside Slurm."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpumuster.launch.job import log
from gpumuster.launch.job.environment import without_launch_settings
from gpumuster.launch.job.launcher import Launch, is_on_gpus
from gpumuster.launch.job.programs import answer_of
from gpumuster.launch.job.results_file import ResultsFile
from gpumuster.launch.job.status import SetUpError
from gpumuster.text import plural
from gpumuster_native.libraries import find_mpirun

CURE = "See whether `mpirun -n 1 true` works"
# The fewest that exchange anything.
RANKS_ON_THE_CPU = 2


def outside_slurm(inherited: Mapping[str, str]) -> dict[str, str]:
    # PMIx's shared store needs a fixed address, and Open MPI 5 hangs on hosts where it gets none.
    return {"PMIX_MCA_gds": "hash", **without_launch_settings(inherited)}


def mpirun_of(environment: Mapping[str, str]) -> str:
    if (mpirun := find_mpirun(environment)) is None:
        raise SetUpError("cannot find mpirun; install Open MPI, or load its module")
    return mpirun


def with_slices(environment: Mapping[str, str], gpus: Sequence[str]) -> dict[str, str]:
    """CUDA does not show a process every slice, so each rank takes one from a list."""
    has_slices = any(gpu.startswith("MIG-") for gpu in gpus)
    return {**environment, **({"CUDA_VISIBLE_DEVICES": ",".join(gpus)} if has_slices else {})}


def local_launch(
    command: list[str], inherited: dict[str, str], file: ResultsFile, scratch: Path
) -> Launch:
    if inherited.get("OMPI_COMM_WORLD_SIZE", inherited.get("MPI_LOCALNRANKS", "1")) != "1":
        raise SetUpError("gpumuster-job starts the ranks itself; run it without mpirun")
    environment = outside_slurm(inherited)
    # It also refuses wrong options, and a machine without a GPU, with no launcher's words around.
    gpus = answer_of([*command[:2], "--list-gpus", *command[2:]], environment).split()
    mpirun, environment = mpirun_of(environment), with_slices(environment, gpus)
    # Where the driver fails or hangs, one rank is enough to say so.
    ranks = max(len(gpus), 1) if is_on_gpus(command) else RANKS_ON_THE_CPU
    log.say(f"{plural(ranks, 'rank')} on this machine, for {plural(len(gpus), 'GPU')}.")
    # MPICH's launcher counts no cores. Left to itself, it never lets ranks save when one dies.
    is_hydra = "hydra" in Path(shutil.which(mpirun) or mpirun).resolve().name
    options = ["-n", str(ranks), "--bind-to", "none"]
    options.append("-disable-auto-cleanup" if is_hydra else "--oversubscribe")
    return Launch([mpirun, *options, *command], environment, 1, CURE, is_batch_job=False)
