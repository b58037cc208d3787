"""What the sweep asks of Slurm."""

from __future__ import annotations

import os
import re
import secrets
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet

from gpumuster.launch.job.status import SetUpError

# Of sinfo's long names. A node that is only powered down is started for a job.
UNUSABLE = ("down", "drain", "fail", "future", "inval", "maint", "reserved", "unknown")
WAITING, RUNNING = "PENDING", ("CONFIGURING", "RUNNING", "SUSPENDED", "COMPLETING", "STOPPED")


class SlurmError(SetUpError):
    """A command of Slurm's has failed, which a busy controller can cause for a while."""


@dataclass(frozen=True)
class Node:
    partition: str
    state: str
    reason: str
    has_gpus: bool

    @property
    def is_usable(self) -> bool:
        return not self.state.startswith(UNUSABLE) and not self.state.endswith(("*", "$"))

    @property
    def is_idle(self) -> bool:
        return self.is_usable and self.state.startswith(("idle", "planned"))

    @property
    def state_text(self) -> str:
        state = self.state.rstrip("*$") + (
            " and not responding" if self.state.endswith("*") else ""
        )
        return state + (f" ({self.reason})" if self.reason not in ("", "none") else "")


@dataclass(frozen=True)
class Job:
    state: str
    nodes: list[str]
    # Why it waits.
    reason: str
    # Its script's exit status, once it has ended.
    status: int


def _ask(*command: str) -> str:
    # These would filter or reshape the answers, or make sbatch wait or submit an array.
    unwanted = r"S(INFO|QUEUE|CANCEL)_.*|SBATCH_(WAIT|ARRAY_INX)|SLURM_CLUSTERS|GPUMUSTER_OUTPUT"
    environment = {
        name: value for name, value in os.environ.items() if not re.fullmatch(unwanted, name)
    }
    try:
        # Apart from the terminal, so that Ctrl-C cannot lose the id of a job just accepted.
        result = subprocess.run(
            command,
            env=environment,
            capture_output=True,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
    except FileNotFoundError as error:
        raise SetUpError(
            f"{command[0]} is not on the PATH; run the sweep on a login node"
        ) from error
    if result.returncode != 0:
        raise SlurmError(f"{command[0]} failed: {' '.join(os.fsdecode(result.stderr).split())}")
    return os.fsdecode(result.stdout)


def names_in(host_list: str) -> list[str]:
    return list(NodeSet(host_list, resolver=RESOLVER_NOGROUP))


def nodes_of_cluster(partition: str | None) -> tuple[dict[str, Node], dict[str, set[str]], str]:
    """Each node, in the partition that its job should ask for; the members of each partition; and
    the default partition."""
    nodes: dict[str, Node] = {}
    members: dict[str, set[str]] = {}
    default = ""
    # A reason is free text, and may have several lines.
    mark = secrets.token_hex(4)
    listed = _ask("sinfo", "--all", "--Node", "--noheader", f"--format={mark}%N|%P|%T|%G|%E")
    for line in listed.split(mark)[1:]:
        name, marked, state, resources, reason = " ".join(line.split()).split("|", 4)
        own = marked.removesuffix("*")
        default = own if marked != own else default
        members.setdefault(own, set()).add(name)
        if own == partition or (partition is None and (name not in nodes or marked != own)):
            nodes[name] = Node(
                own, state, reason, re.search(r"(^|,)gpu(?!(:[^:,(]+)?:0\b)", resources) is not None
            )
    return nodes, members, default


def jobs_named(name: str) -> dict[str, Job]:
    """Those that have ended stay for some minutes."""
    columns = ",".join(
        f"{column}:|" for column in ("JobID", "State", "NodeList", "exit_code", "Reason")
    )
    jobs = {}
    for line in _ask(
        "squeue", "--all", "--noheader", "--states=all", f"--name={name}", f"--Format={columns}"
    ).splitlines():
        job, state, nodes, status, reason = line.split("|")[:5]
        # As wait() gives it, or from Slurm 23.02 on as "STATUS:SIGNAL".
        number = int(status.partition(":")[0]) if ":" in status else int(status) >> 8
        jobs[job] = Job(state, names_in(nodes), reason, number)
    return jobs


def submit(options: Sequence[str]) -> str:
    return _ask("sbatch", "--parsable", *options).strip().partition(";")[0]


def resize(job: str, fewest: int, most: int) -> None:
    """It keeps its place in the queue."""
    _ask("scontrol", "update", f"JobId={job}", f"NumNodes={fewest}-{most}")


def cancel_waiting(jobs: Iterable[str]) -> None:
    """One that has started meanwhile goes on."""
    if ids := list(jobs):
        _ask("scancel", "--quiet", f"--state={WAITING}", *ids)
