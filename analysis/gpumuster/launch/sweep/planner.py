"""Keeps a job waiting for every node that is still untested, and no node in two jobs.

A node of a busy cluster is never seen idle, since the next job takes it at once. So the sweep
queues like any other user. Each job may take any few nodes of a pool that no other job may use, and
Slurm gives it those that come free first. The rest of the pool then goes to a new job.
"""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpumuster import text
from gpumuster.file.results import InputError, load
from gpumuster.file.schema import FAULTS
from gpumuster.launch.job import log
from gpumuster.launch.job.status import SetUpError
from gpumuster.launch.sweep import slurm
from gpumuster.launch.sweep.state import State
from gpumuster.launch.time_limit import time_options

# It takes three nodes to tell whose port is slow.
FEWEST_FOR_THE_NETWORK = 3
GROUPS_IN_A_POOL = 4
MOST_WAITING_JOBS = 32
MOST_TRIES = 2
# How long a shared file system may take to show a file that another node has written.
FILE_DELAY_SECONDS = 65


@dataclass(frozen=True)
class Settings:
    folder: Path
    script: Path
    partition: str | None
    group: int
    patience: float
    sbatch_options: Sequence[str]


class Planner:
    def __init__(self, state: State, settings: Settings) -> None:
        self.state, self.settings = state, settings
        self.nodes: dict[str, slurm.Node] = {}
        self.jobs: dict[str, slurm.Job] = {}
        # For each node that was given up, why its job waited.
        self.last_waits: dict[str, str] = {}
        self._members: dict[str, set[str]] = {}
        self._fewest: dict[str, int] = {}
        self._since: dict[str, float] = {}

    def step(self, may_submit: bool) -> bool:
        """False once no job is left and none can be submitted."""
        self.jobs = slurm.jobs_named(self.state.name)
        self.nodes, self._members, _ = slurm.nodes_of_cluster(self.settings.partition)
        claims = self.state.claims
        for job, known in self.jobs.items():
            if (
                known.nodes
                and known.state != slurm.WAITING
                and (job in claims or known.state in slurm.RUNNING)
            ):
                claims[job] = known.nodes
        # Such a one was accepted just as the sweep was killed, and its pool is not known.
        strays = [job for job in self.jobs_in(slurm.WAITING) if job not in claims]
        slurm.cancel_waiting(strays)
        try:
            for job in [
                job for job in claims if job not in self.jobs_in(slurm.WAITING, *slurm.RUNNING)
            ]:
                self._collect(job)
            if not may_submit:
                self._withdraw_waiting_jobs()
            elif not strays:
                self._adjust_waiting_jobs()
                self._submit()
        finally:
            self.state.save(self.settings.folder)
        return bool(claims or strays or (may_submit and self._unclaimed()))

    def jobs_in(self, *states: str) -> list[str]:
        return [job for job, known in self.jobs.items() if known.state in states]

    def why_untested(self, name: str) -> str:
        """Empty for a node that only waits."""
        node, tries = self.nodes.get(name), self.state.unfinished.get(name, [])
        if node is None:
            return "Slurm no longer lists it"
        if not node.is_usable:
            return node.state_text
        if len(tries) >= MOST_TRIES:
            return f"no job finished on it; see {self.log_of(tries[-1])}"
        wants_gpus = "cpu" not in {
            word.lower().removeprefix("--device=") for word in self.state.arguments
        }
        if (
            wants_gpus
            and not node.has_gpus
            and any(other.has_gpus for other in self.nodes.values())
        ):
            return "Slurm knows no GPU on it"
        return ""

    def file_of(self, job: str) -> Path:
        return self.settings.folder / f"gpumuster-{job}.h5"

    def log_of(self, job: str) -> Path:
        return self.file_of(job).with_suffix(".out")

    def _has_lasted(self, what: str, seconds: float) -> bool:
        return time.monotonic() - self._since.setdefault(what, time.monotonic()) >= seconds

    def _collect(self, job: str) -> None:
        known, path = self.jobs.get(job), self.file_of(job)
        if (
            known
            and known.state == "COMPLETED"
            and not path.exists()
            and not self._has_lasted(f"file of {job}", FILE_DELAY_SECONDS)
        ):
            return
        had = set(known.nodes if known else [])
        try:
            run = load(path)
        except InputError:
            done = set()
        else:
            # A job that one sick node cut short has tested only that one.
            counts = run.ranks["status"].isin(FAULTS) | (
                run.complete & (run.ranks["status"] == "ok")
            )
            done = set(run.ranks["node"][counts]) | set(
                run.nodes["node"][run.nodes["status"].isin(FAULTS)]
            )
            had |= set(run.ranks["node"]) - {""}
        del self.state.claims[job]
        if known and known.status == 2 and not done:
            said = (
                self.log_of(job).read_text(errors="replace").splitlines()
                if self.log_of(job).exists()
                else []
            )
            cause = next(
                (line for line in reversed(said) if line.startswith("gpumuster")),
                "its set-up is at fault",
            )
            raise SetUpError(f"job {job} measured nothing: {cause}. Its log is {self.log_of(job)}")
        self.state.tested |= dict.fromkeys(done & set(self.state.nodes), job)
        for node in had - done:
            self.state.unfinished.setdefault(node, []).append(job)
        if done:
            log.say(f"Job {job} has tested {text.host_list(done)}: see {self.log_of(job)}")

    def _withdraw_waiting_jobs(self) -> None:
        for job in self.jobs_in(slurm.WAITING):
            self.last_waits |= dict.fromkeys(self.state.claims.get(job, []), self.jobs[job].reason)
        slurm.cancel_waiting(self.jobs_in(slurm.WAITING))

    def _adjust_waiting_jobs(self) -> None:
        for job in self.jobs_in(slurm.WAITING):
            pool = [name for name in self.state.claims[job] if not self.why_untested(name)]
            if not pool:
                slurm.cancel_waiting([job])
                continue
            fewest = self._fewest_of(len(pool))
            # Free nodes do not wait for ever for company.
            if idle := sum(self.nodes[name].is_idle for name in pool):
                fewest = (
                    min(fewest, idle)
                    if self._has_lasted(f"idle for {job}", self.settings.patience)
                    else fewest
                )
            else:
                self._since.pop(f"idle for {job}", None)
            if fewest < self._fewest.get(job, FEWEST_FOR_THE_NETWORK + 1):
                # It fails if the job has just started, which is as good.
                with suppress(slurm.SlurmError):
                    slurm.resize(job, fewest, max(fewest, self._most_of(len(pool))))
                    self._fewest[job] = fewest

    def _fewest_of(self, pool: int) -> int:
        return min(FEWEST_FOR_THE_NETWORK, self.settings.group, pool)

    def _most_of(self, pool: int) -> int:
        """Even groups, so that the last is not too small for the network."""
        return math.ceil(pool / math.ceil(pool / self.settings.group))

    def _unclaimed(self) -> list[str]:
        claimed = {node for nodes in self.state.claims.values() for node in nodes}
        return [
            name
            for name in self.state.remaining
            if name not in claimed and not self.why_untested(name)
        ]

    def _submit(self) -> None:
        by_partition = defaultdict(list)
        for name in self._unclaimed():
            by_partition[self.nodes[name].partition].append(name)
        waiting = len(self.jobs_in(slurm.WAITING))
        for partition, names in by_partition.items():
            # Other pools may soon leave a few more.
            is_few = len(names) < self._fewest_of(FEWEST_FOR_THE_NETWORK) and waiting > 0
            if is_few and not self._has_lasted(f"few in {partition}", self.settings.patience):
                continue
            self._since.pop(f"few in {partition}", None)
            pools = min(
                math.ceil(len(names) / (GROUPS_IN_A_POOL * self.settings.group)),
                MOST_WAITING_JOBS - waiting,
            )
            # Neighbours by name, which mostly share a switch.
            for number in range(pools):
                self._submit_one(
                    partition,
                    names[number * len(names) // pools : (number + 1) * len(names) // pools],
                )
                waiting += 1

    def _submit_one(self, partition: str, pool: list[str]) -> None:
        others = self._members[partition] - set(pool)
        fewest = self._fewest_of(len(pool))
        job = slurm.submit(
            [
                # The user's own come later, and so win.
                *time_options(self.state.arguments),
                *self.settings.sbatch_options,
                f"--job-name={self.state.name}",
                f"--partition={partition}",
                f"--nodes={fewest}-{max(fewest, self._most_of(len(pool)))}",
                *([f"--exclude={text.host_list(others)}"] if others else []),
                f"--chdir={self.settings.folder.resolve()}",
                "--no-requeue",
                str(self.settings.script),
                *self.state.arguments,
            ]
        )
        self._fewest[job] = fewest
        self.state.claims[job] = pool
        self.state.save(self.settings.folder)
