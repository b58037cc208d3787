"""What Slurm gave this job, on the controller's word."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from gpumuster.launch.job.environment import without_launch_settings
from gpumuster.launch.job.status import SetUpError


@dataclass(frozen=True)
class Node:
    name: str
    # 0 also where Slurm does not manage GPUs.
    gpus: int
    cpus: int


@dataclass(frozen=True)
class Allocation:
    job: str
    restarts: int
    node_list: str
    nodes: list[Node]
    # For the ranks, as "n[1-3]=4 n5=8". src/launch/allocation.cpp reads it.
    text: str
    # What the job asked for; 0 where it did not say.
    tasks: int
    tasks_per_node: int
    tasks_per_gpu: int
    cpus_per_task: int
    # Whether this process is itself a task that srun started.
    is_in_a_step: bool = False
    # In seconds since 1970; 0 without a time limit.
    end_time: int = 0


def own_allocation(environment: Mapping[str, str]) -> Allocation:
    job = environment["SLURM_JOB_ID"]
    if not shutil.which("scontrol", path=environment.get("PATH")):
        raise SetUpError(
            f"this is Slurm's job {job}, but there is no scontrol; put it on the PATH, or unset "
            "SLURM_JOB_ID to test this machine alone"
        )
    # The id of an array's last task also stands for the whole array.
    records = re.split(r"(?m)^(?=JobId=)", _scontrol(environment, "--details", "show", "job", job))
    record = next((each for each in records if each.startswith(f"JobId={job} ")), "")
    if re.search(r"(?m)^JobId=\d+ HetJobId=", record):
        raise SetUpError("this job is heterogeneous; submit a job for each kind of node instead")

    # Line by line, since the job's name, comment and paths are free text.
    lines = re.findall(
        r"(?m)^ +((?:Requeue|StartTime|NodeList|NumNodes|Socks/Node|NtasksPerTRES)=.*)", record
    )
    fields = dict(re.findall(r"(\S+?)=(\S*)", " ".join(lines)))
    groups = defaultdict(list)
    for names, cpus, resources in re.findall(
        r"(?m)^ +Nodes=(\S+) CPU_IDs=(\S*) .*GRES=(.*)", record
    ):
        groups[gpus_in(resources), _count_of(cpus)].append(names)
    if not groups:
        raise SetUpError(
            f"`scontrol --details show job {job}` lists no nodes; submit the script with sbatch"
        )

    def expand(names: str) -> list[str]:
        return _scontrol(environment, "show", "hostnames", names).split()

    def number(field: str) -> int:
        digits = fields.get(field, "").split(":")[0]
        return int(digits) if digits.isdecimal() else 0

    nodes = {
        name: Node(name, gpus, cpus)
        for (gpus, cpus), lists in groups.items()
        for name in expand(",".join(lists))
    }
    tasks = number("NumTasks")
    return Allocation(
        job=job,
        restarts=number("Restarts"),
        node_list=fields["NodeList"],
        nodes=[nodes[name] for name in expand(fields["NodeList"])],
        text=" ".join(f"{','.join(lists)}={gpus}" for (gpus, _), lists in groups.items()),
        tasks=tasks if _asked_for(tasks, len(nodes), environment) else 0,
        tasks_per_node=number("NtasksPerN:B:S:C"),
        tasks_per_gpu=number("NtasksPerTRES"),
        cpus_per_task=number("CPUs/Task"),
        is_in_a_step=_is_in_a_step(job, environment),
        end_time=number("EndTime"),
    )


def _is_in_a_step(job: str, environment: Mapping[str, str]) -> bool:
    """The variables alone may be those of the step that submitted this job."""
    if "SLURM_STEP_ID" not in environment:
        return False
    step = f"{job}.{environment['SLURM_STEP_ID']}"
    steps = _scontrol(environment, "--oneliner", "show", "step")
    own = re.search(rf"(?m)^StepId={re.escape(step)} .* Tasks=(\d+)", steps)
    if own and int(own[1]) > 1:
        raise SetUpError("gpumuster-job starts the ranks itself; run it without srun")
    return bool(own)


def gpus_in(resources: str) -> int:
    """Of a text such as "gpu:a100:2(IDX:0-1),gpu:v100:1(IDX:2),nic:1(IDX:0)"."""
    found = re.findall(r"(?:^|,)gpu(?::[^(,]*)?\((IDX|CNT):([\d,-]+)\)", resources)
    return sum(int(numbers) if form == "CNT" else _count_of(numbers) for form, numbers in found)


def _count_of(ranges: str) -> int:
    ends = [part.split("-") for part in ranges.split(",") if part]
    return sum(int(end[-1]) - int(end[0]) + 1 for end in ends)


def _asked_for(tasks: int, nodes: int, environment: Mapping[str, str]) -> bool:
    """The controller shows a task for each node also where the job named no number. The batch
    script's environment then has a slot for each CPU, unless an inherited variable shaped it."""
    if tasks != nodes:
        return tasks > nodes
    return (
        environment.get("SLURM_NTASKS") == str(tasks)
        and environment.get("SLURM_TASKS_PER_NODE") in ("1", f"1(x{nodes})")
        and "SLURM_NTASKS_PER_NODE" not in environment
    )


def _scontrol(environment: Mapping[str, str], *arguments: str) -> str:
    result = subprocess.run(
        ["scontrol", *arguments],
        env=without_launch_settings(environment) | {"SLURM_TIME_FORMAT": "%s"},
        capture_output=True,
    )
    if result.returncode != 0:
        raise SetUpError(
            f"scontrol cannot tell what the job was given: {os.fsdecode(result.stderr).strip()}; "
            "submit it again when the controller answers"
        )
    return os.fsdecode(result.stdout)
