"""The command that starts the ranks inside a Slurm job."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path

from gpumuster.launch.job import log
from gpumuster.launch.job.allocation import Allocation, Node, own_allocation
from gpumuster.launch.job.environment import without_launch_settings
from gpumuster.launch.job.launcher import Launch, is_on_gpus, value_of
from gpumuster.launch.job.results_file import ResultsFile
from gpumuster.launch.job.status import SetUpError
from gpumuster.launch.job.tasks import tasks_by_node
from gpumuster.text import plural
from gpumuster_native.libraries import find_mpirun

CURE = (
    "Slurm needs its PMIx plugin (see `srun --mpi=list`), or the job needs the mpirun that "
    "gpumuster was built with: name its module in GPUMUSTER_MODULES, or the whole command in "
    "GPUMUSTER_LAUNCHER"
)


def slurm_launch(
    command: list[str], inherited: dict[str, str], file: ResultsFile, scratch: Path
) -> Launch:
    allocation = own_allocation(inherited)
    expected = value_of(command, "--expect-gpus") or ""
    tasks = tasks_by_node(
        allocation, is_on_gpus(command), int(expected) if expected.isdecimal() else 0
    )
    log.say(
        f"Job {allocation.job}, try {allocation.restarts + 1}: "
        f"{plural(sum(tasks.values()), 'task')} on {allocation.node_list}, where Slurm gave it "
        f"{plural(sum(node.gpus for node in allocation.nodes), 'GPU')}."
    )
    file.keep_earlier_try(allocation.restarts)
    words, environment = launch_for(allocation, tasks, inherited, scratch)
    return Launch([*words, *command], environment, len(allocation.nodes), CURE, is_batch_job=True)


def launch_for(
    allocation: Allocation, tasks: dict[Node, int], inherited: Mapping[str, str], scratch: Path
) -> tuple[list[str], dict[str, str]]:
    environment = without_launch_settings(inherited) | {"GPUMUSTER_ALLOCATION": allocation.text}
    # From Slurm 23.02 on the job has this already. The ranks refuse a soak that would outlast it.
    if allocation.end_time:
        environment["SLURM_JOB_END_TIME"] = str(allocation.end_time)
    if allocation.is_in_a_step:
        # The step of an interactive shell may hold all of the job's CPUs and GPUs.
        environment["SLURM_OVERLAP"] = "1"
    program, *options = inherited.get("GPUMUSTER_LAUNCHER", "").split() or _offered(environment)
    if Path(program).name == "srun":
        cyclic = inherited.get("SLURM_DISTRIBUTION", "").startswith("cyclic")
        shape = _placement(allocation, tasks, cyclic and allocation.tasks > 0, scratch)
        # The user's own options come last, and so win.
        return [program, *shape, *_resources(allocation, tasks), *options], environment
    is_mpirun = Path(program).name.startswith(("mpirun", "mpiexec"))
    if is_mpirun and not any("-bind-to" in option for option in options):
        options = ["--bind-to", "none", *options]
    slots = _slots(allocation, tasks, environment.get("SLURMD_NODENAME") if is_mpirun else None)
    return [program, *options], environment | slots


def _offered(environment: Mapping[str, str]) -> list[str]:
    def srun(*arguments: str) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            ["srun", *arguments], env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )

    listed = srun("--mpi=list")
    plugins = re.findall(r"\bpmi(?:x|x_v\d+|2)\b", os.fsdecode(listed.stdout + listed.stderr))
    # A plugin is listed even where its library is missing.
    for plugin in sorted(set(plugins) - {"pmi2"}):
        if srun(f"--mpi={plugin}", "--nodes=1", "--ntasks=1", "true").returncode == 0:
            return ["srun", f"--mpi={plugin}", "--kill-on-bad-exit=1"]
    # Before PMI-2, which few builds of Open MPI speak.
    if mpirun := find_mpirun(environment):
        log.say("srun starts nothing with PMIx here, so mpirun starts the ranks.")
        return [mpirun]
    if "pmi2" in plugins:
        log.say("srun starts nothing with PMIx here, and there is no mpirun, so PMI-2 is tried.")
        return ["srun", "--mpi=pmi2", "--kill-on-bad-exit=1"]
    raise SetUpError(f"nothing here can start MPI's ranks. {CURE}")


def _placement(
    allocation: Allocation, tasks: dict[Node, int], cyclic: bool, scratch: Path
) -> list[str]:
    options = [f"--ntasks={sum(tasks.values())}"]
    most = max(tasks.values())
    if len(tasks) == len(allocation.nodes) and min(tasks.values()) == most:
        options += [f"--nodes={len(tasks)}", f"--ntasks-per-node={most}"]
        return [*options, f"--distribution={'cyclic' if cyclic else 'block'}"]
    # Left to itself srun deals tasks out by CPUs, even with --ntasks-per-gpu.
    places = [(turn, node.name) for node, count in tasks.items() for turn in range(count)]
    if cyclic:
        places.sort(key=lambda place: place[0])
    hosts = scratch / "hosts"
    hosts.write_text("".join(f"{name}\n" for _, name in places))
    return [*options, "--distribution=arbitrary", f"--nodelist={hosts}"]


def _resources(allocation: Allocation, tasks: dict[Node, int]) -> list[str]:
    gpus = _all_gpus(allocation, list(tasks))
    options = [f"--{option}={value}" for option, value in gpus.items()]
    cpus_for_each = min(node.cpus // count for node, count in tasks.items())
    if cpus_for_each == 0:
        options.append("--overcommit")
    elif 1 < allocation.cpus_per_task <= cpus_for_each:
        options.append(f"--cpus-per-task={allocation.cpus_per_task}")
    return options


def _all_gpus(allocation: Allocation, nodes: list[Node]) -> dict[str, str]:
    """An exclusive job holds every GPU of its nodes, but a step gets only what is asked for."""
    total = sum(node.gpus for node in nodes)
    if total == 0:
        return {}
    if len({node.gpus for node in allocation.nodes}) == 1:
        return {"gres": f"gpu:{nodes[0].gpus}"}
    # Among unlike nodes Slurm holds --gres against the smallest, and so too --gpus for one node.
    return {"gpus": str(total)} if len(nodes) > 1 else {}


def _slots(allocation: Allocation, tasks: dict[Node, int], own_node: str | None) -> dict[str, str]:
    """mpirun starts a rank in each of Slurm's slots, and reaches other nodes through srun."""
    runs = [f"{count}(x{len(list(alike))})" for count, alike in groupby(tasks.values())]
    settings = {"SLURM_NTASKS": str(sum(tasks.values())), "SLURM_TASKS_PER_NODE": ",".join(runs)}
    if len(tasks) < len(allocation.nodes):
        settings["SLURM_NODELIST"] = ",".join(node.name for node in tasks)
    gpus = _all_gpus(allocation, [node for node in tasks if node.name != own_node])
    return settings | {f"SLURM_{name.upper()}": value for name, value in gpus.items()}
