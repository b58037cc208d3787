"""What a postmortem needs of Slurm: its record of a job, and the commands that test suspects."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from gpumuster import text
from gpumuster.file.dead_jobs.record import Event, Job, Line
from gpumuster.file.errors import InputError
from gpumuster.launch.schedulers import Slurm
from gpumuster.machine.host_lists import names_in
from gpumuster.verdict.postmortem.retest import COMPANIONS, Plan

PATIENCE_SECONDS = 60
RESERVATION = "retest"
# The kind of message that each of these final states amounts to.
STATES = {
    "NODE_FAIL": ("cancelled", {"why": "NODE FAILURE"}),
    "TIMEOUT": ("cancelled", {"why": "TIME LIMIT"}),
    "PREEMPTED": ("cancelled", {"why": "PREEMPTION"}),
    "CANCELLED": ("cancelled", {}),
    "OUT_OF_MEMORY": ("host-memory", {"tagged": "yes"}),
    "FAILED": ("terminating", {}),
}


@dataclass(frozen=True)
class JobRecord:
    hosts: list[str]
    gpus: int
    events: list[Event]
    # Its output files, which Slurm knows only for some minutes after the job's end.
    logs: list[Path]

    def added_to(self, job: Job) -> Job:
        return replace(
            job,
            hosts=self.hosts,
            gpus_per_node=self.gpus // len(self.hosts),
            events=[*job.events, *self.events],
        )


def _ask(*command: str) -> subprocess.CompletedProcess[str]:
    if not shutil.which(command[0]):
        raise InputError(f"--job needs {command[0]}; run this on a login node, or give --hosts")
    # These would filter or reshape the answer.
    env = {name: value for name, value in os.environ.items() if not name.startswith("SACCT_")}
    try:
        return subprocess.run(
            command,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="surrogateescape",
            timeout=PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"{command[0]} gives no answer; try again, or give --hosts") from None


def record_of(job_id: str) -> JobRecord:
    """From the controller, or from the accounts once that has forgotten the job."""
    if not re.fullmatch(r"\d{1,12}(?:_\d{1,9})?", job_id := job_id.strip(), re.ASCII):
        raise InputError(f"--job takes a job's number, such as 4711 or 4711_3, not '{job_id}'")
    answer = _ask("scontrol", "show", "job", job_id)
    fields = dict(re.findall(r"(?m)^ *(NodeList|JobState|(?:Alloc)?TRES)=(\S*)", answer.stdout))
    nodes, state = fields.get("NodeList", ""), fields.get("JobState", "")
    resources = fields.get("AllocTRES") or fields.get("TRES", "")
    logs = dict.fromkeys(re.findall(r"(?m)^ *Std(?:Out|Err)=(.+)", answer.stdout))
    if answer.returncode != 0:
        columns = "--format=NodeList,State,AllocTRES"
        answer = _ask("sacct", "--allocations", "--noheader", "--parsable2", columns, "-j", job_id)
        nodes, state, resources = [*answer.stdout.partition("\n")[0].split("|"), "", ""][:3]
    if nodes in ("", "(null)", "None assigned"):
        why = f" ({' '.join(answer.stderr.split())})" * bool(answer.stderr)
        raise InputError(f"Slurm knows no nodes of job {job_id}{why}; give them with --hosts")
    gpus = re.search(r"gres/gpu=(\d+)", resources)
    line = Line(f"Slurm's record of job {job_id}", 0, f"State={state} NodeList={nodes}")
    ending = STATES.get(state.partition(" ")[0])
    events = [Event(ending[0], line, ending[1])] if ending else []
    return JobRecord(names_in(nodes), int(gpus[1]) if gpus else 0, events, list(map(Path, logs)))


@dataclass(frozen=True)
class Retest:
    # It runs the benchmarks, and then the postmortem again with their results.
    command: str
    # The same where a suspect is drained. Its reservation keeps other jobs off it meanwhile.
    if_drained: list[str]


def retest_of(plan: Plan, arguments: list[str]) -> Retest:
    """`arguments` are those of this postmortem."""
    names = (f"retest{f'-{number}' * (number > 1)}.h5" for number in range(1, 1 << 30))
    output = next(name for name in names if not os.path.lexists(name))
    nodes = [*plan.suspects, *plan.companions]
    # Slurm adds any that are lacking.
    count = len(nodes) if plan.companions and "link" not in plan.benchmarks else 1 + COMPANIONS
    options = ["--only", ",".join(plan.benchmarks)] * bool(plan.benchmarks) + ["-o", output]
    submit = Slurm().job_command([text.host_list(nodes)], max(count, len(nodes)), options)
    again = shlex.join(["gpumuster-analyze", "postmortem", *arguments, output])
    suspects = shlex.quote(text.host_list(plan.suspects))
    return Retest(
        f"{shlex.join(submit)}; {again}",
        [
            f"scontrol create reservation Reservation={RESERVATION} Nodes={suspects} "
            'Users="$USER" StartTime=now Duration=infinite Flags=maint,flex',
            f"scontrol update NodeName={suspects} State=resume",
            f"{shlex.join([submit[0], f'--reservation={RESERVATION}', *submit[1:]])}; {again}",
        ],
    )
