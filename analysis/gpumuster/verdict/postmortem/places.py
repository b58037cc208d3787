"""Which rank wrote a message, and on which node and GPU each rank ran."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from gpumuster.file.dead_jobs.patterns import KERNEL_KINDS
from gpumuster.file.dead_jobs.record import MOST_RANKS, Event, Job, node_name
from gpumuster.file.errors import InputError
from gpumuster.machine.host_lists import names_in
from gpumuster.verdict.postmortem.suspects import Suspect

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value", bound=Hashable)
OF_TORCHRUN = ("exit", "stopped", "launcher", "node-finished")


def agreed(pairs: Iterable[tuple[Key, Value]]) -> dict[Key, Value]:
    """The keys that have one value."""
    values = defaultdict(set)
    for key, value in pairs:
        values[key].add(value)
    return {key: own.pop() for key, own in values.items() if len(own) == 1}


def nodes_named_in(event: Event) -> list[str]:
    """By a line of Slurm's."""
    with suppress(InputError):
        return [node_name(host) for host in names_in(event.facts["hosts"])]
    return []


def tasks_named_in(event: Event) -> Iterator[int]:
    for first, _, last in (part.partition("-") for part in event.facts["tasks"].split(",")):
        if first.isdigit() and (last or first).isdigit():
            yield from range(int(first), min(int(last or first) + 1, MOST_RANKS))


def _pci_address(bus: int) -> str:
    return f"{bus >> 20:04x}:{bus >> 12 & 0xFF:02x}:{bus >> 4 & 0xFF:02x}.0"


class Places:
    """What the logs say counts before the order of a host list, which a launcher need not keep."""

    def __init__(self, job: Job) -> None:
        self._events = events = [each for each in job.events if each.kind not in KERNEL_KINDS]
        self.notes: list[str] = []
        self.node_of: dict[int, str] = {}
        self._gpu_of: dict[int, tuple[int, str]] = {}
        self._rank_of_process: dict[tuple[str, int | None], int] = {}
        self._hosts = [node_name(host) or host for host in job.hosts]
        self._local_rank_of = {
            each.rank: each.local_rank
            for each in events
            if each.rank is not None and each.local_rank is not None
        }
        self._task_of = {
            each.rank: each.task
            for each in events
            if each.rank is not None and each.task is not None
        }
        self.tasks_are_ranks = not (job.of_kind(*OF_TORCHRUN) or self._local_rank_of) and all(
            rank == task for rank, task in self._task_of.items()
        )
        self.size, is_stated = self._size(job)
        self.is_size_known = is_stated or bool(self._hosts or self._local_rank_of)
        self._node_of_task = self._nodes_of_tasks(job)
        self._place_by_nccl(job)
        self._place_by_labels()
        self._place_by_torchrun(job)
        self._place_by_order(job, is_stated)
        self._rank_in_node = {
            (self.node_of[rank], local): rank
            for rank, local in self._local_rank_of.items()
            if rank in self.node_of
        }
        self._rank_of_exit = agreed(
            ((each.pid, each.local_rank), each.rank)
            for each in job.of_kind("exit")
            if each.rank is not None
        )
        named = (node for each in job.of_kind("node-failure") for node in nodes_named_in(each))
        spoken = {each.node for each in events}
        self.nodes = {*self._hosts, *spoken, *self._node_of_task.values(), *named} - {""}
        self.knows_all_nodes = bool(self._hosts) or (is_stated and len(self.node_of) >= self.size)

    def _size(self, job: Job) -> tuple[int, bool]:
        """How many ranks there are at least, and whether something says that those are all."""
        seen = [each.rank for each in self._events if each.rank is not None]
        seen += [dump.rank for dump in job.dumps]
        seen += [int(each.facts["in_group"]) for each in job.of_kind("timeout")]
        groups = {group: ranks for dump in job.dumps for group, ranks in dump.members.items()}
        stated = [max(ranks, default=0) + 1 for ranks in groups.values()]
        stated += [int(each.facts["size"]) for each in job.of_kind("communicator")]
        stated.append(len(job.hosts) * job.ranks_per_node)
        least = max(seen, default=-1) + 1
        return min(max(least, *stated), MOST_RANKS), max(stated) >= max(least, 1)

    def _nodes_of_tasks(self, job: Job) -> dict[int, str]:
        nodes = {
            each.task: each.node for each in self._events if each.task is not None and each.node
        }
        for event in job.of_kind("task-exit"):
            if "[" not in event.facts["hosts"] and len(named := nodes_named_in(event)) == 1:
                nodes |= dict.fromkeys(tasks_named_in(event), named[0])
        return nodes

    def _place_by_nccl(self, job: Job) -> None:
        """Only in a communicator of all ranks is a process's number its rank."""
        whole = [
            (int(each.facts["in_group"]), each)
            for each in job.of_kind("communicator")
            if int(each.facts["size"]) == self.size and each.node
        ]
        process_of = agreed((rank, (each.node, each.pid)) for rank, each in whole)
        for rank, event in whole:
            if rank in process_of:
                self._rank_of_process[process_of[rank]] = rank
                self.node_of[rank] = event.node
                index = int(event.facts.get("index", event.facts["device"]))
                self._gpu_of[rank] = index, _pci_address(int(event.facts["bus"], 16))

    def _place_by_labels(self) -> None:
        for event in self._events:
            if event.rank is not None and event.node:
                self.node_of.setdefault(event.rank, event.node)
        for task, node in self._node_of_task.items() if self.tasks_are_ranks else ():
            self.node_of.setdefault(task, node)
        for rank, task in self._task_of.items():
            if task in self._node_of_task:
                self.node_of.setdefault(rank, self._node_of_task[task])

    def _place_by_torchrun(self, job: Job) -> None:
        """One torchrun's ranks are in a row, on the node whose NCCL knows their process ids."""
        rows: dict[int, int] = defaultdict(int)
        for rank, local in self._local_rank_of.items():
            rows[rank - local] = max(rows[rank - local], local + 1)
        self.rows = {first: length for first, length in rows.items() if first >= 0}
        processes = {(each.node, each.pid) for each in self._events if each.node and each.pid}
        node_of_pid = agreed((pid, node) for node, pid in processes)
        ended = [each for each in job.of_kind("exit") if each.rank is not None]
        votes = []
        for pid, rank in agreed((each.pid, each.rank or 0) for each in ended).items():
            if pid in node_of_pid:
                votes.append((rank - self._local_rank_of[rank], node_of_pid[pid]))
        row_of = agreed((node, first) for first, node in agreed(votes).items())
        guesses = {first: node for node, first in row_of.items()}
        for first, length in self.rows.items():
            row = range(first, first + length)
            known = (self.node_of[rank] for rank in row if rank in self.node_of)
            if node := next(known, guesses.get(first)):
                self.node_of |= {rank: self.node_of.get(rank, node) for rank in row}
            self._local_rank_of |= {rank: rank - first for rank in row}
        for event in ended:
            if event.rank in self.node_of:
                self._rank_of_process[self.node_of[event.rank], event.pid] = event.rank

    def _ranks_per_node(self, job: Job, is_stated: bool) -> int:
        """0 where nothing tells."""
        longest = max(self.rows.values(), default=0)
        if job.ranks_per_node:
            return job.ranks_per_node
        if self._hosts and is_stated and self.size % len(self._hosts) == 0:
            return self.size // len(self._hosts)
        if longest and math.gcd(*self.rows) == longest:
            return longest
        if job.gpus_per_node and job.gpus_per_node * len(self._hosts) >= self.size:
            return job.gpus_per_node
        # Nearly every rank of a job that hung has spoken.
        if self._hosts and len(job.of_kind("timeout")) > self.size / 2 >= len(self._hosts):
            return math.ceil(self.size / len(self._hosts))
        return 0

    def _place_by_order(self, job: Job, is_stated: bool) -> None:
        each = self._ranks_per_node(job, is_stated)
        if len(self._hosts) == 1:
            self.node_of |= dict.fromkeys(range(self.size), self._hosts[0])
        if not each or any(first % each or length > each for first, length in self.rows.items()):
            if len(self._hosts) > 1 and len(self.node_of) < self.size:
                self.notes.append("to place the ranks on those nodes, give --ranks-per-node")
            return
        nodes = agreed((rank // each, node) for rank, node in self.node_of.items())
        # A launcher that deals the ranks out in turn has no rows.
        is_in_rows = len(nodes) == len({rank // each for rank in self.node_of})
        if not is_in_rows or max(Counter(nodes.values()).values(), default=1) > 1:
            return
        listed = dict(enumerate(self._hosts))
        if listed and (self.size > each * len(listed) or nodes.items() - listed.items()):
            self.notes.append("the host list's order was not used, since the logs contradict it")
            listed = {}
        nodes |= listed
        self.size = min(max(math.ceil(self.size / each), len(listed)) * each, MOST_RANKS)
        for rank in range(self.size):
            self._local_rank_of.setdefault(rank, rank % each)
            if rank // each in nodes:
                self.node_of.setdefault(rank, nodes[rank // each])

    def signed(self, event: Event) -> Event:
        """With the rank and the node that wrote it, as far as they can be told."""
        if event.kind in KERNEL_KINDS:
            return event
        node = event.node or self._node_of_task.get(-1 if event.task is None else event.task, "")
        local, is_alone = event.local_rank, len(self._hosts) == 1
        ranks = (
            event.rank,
            self._rank_of_process.get((node, event.pid)),
            self._rank_of_exit.get((event.pid, local)),
            event.task if self.tasks_are_ranks else None,
            None if local is None else local if is_alone else self._rank_in_node.get((node, local)),
            # Before PyTorch 2.2 there is no other, and in most jobs the two are the same.
            int(event.facts["in_group"]) if event.kind in ("timeout", "aborted") else None,
        )
        rank = next((each for each in ranks if each is not None and each < MOST_RANKS), None)
        return replace(event, rank=rank, node=node)

    def placed(self, suspect: Suspect) -> Suspect:
        if (rank := suspect.rank) is None:
            return suspect if len(self._hosts) != 1 else replace(suspect, node=self._hosts[0])
        gpu, address = self._gpu_of.get(rank, (self._local_rank_of.get(rank), suspect.pci_address))
        return replace(
            suspect, node=self.node_of.get(rank, suspect.node), gpu=gpu, pci_address=address
        )

    def ranks_by_gpu(self) -> dict[tuple[str, str], int]:
        """By node and PCI address."""
        return agreed(((self.node_of[rank], gpu[1]), rank) for rank, gpu in self._gpu_of.items())
