"""What a job's files say, as plain data. Its size depends on the ranks, and not on the files'."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gpumuster.file.errors import InputError

MOST_RANKS = 1 << 17
# PyTorch's name for the process group of all ranks.
WORLD = "0"


class LimitError(InputError):
    """Input past a stated limit, or a pickle that is more than data. It is never skipped."""


def rank_number(digits: str | int) -> int:
    if not 0 <= (rank := int(digits)) < MOST_RANKS:
        raise LimitError(f"it speaks of rank {rank}, and the limit is {MOST_RANKS:,} ranks")
    return rank


def node_name(host: str) -> str:
    """NCCL cuts a name at its first dot, and torchrun does not. Empty for one that says nothing."""
    name = host if re.fullmatch(r"[\d.]+", host) else host.partition(".")[0]
    return "" if name == "localhost" else name


@dataclass(frozen=True, slots=True)
class Line:
    file: str
    # 0 for what is not a line of text.
    number: int
    text: str

    def follows(self, other: Line) -> bool:
        return self.file == other.file and self.number > other.number


@dataclass(frozen=True, slots=True)
class Event:
    """A message that a pattern knows, and whose it is, as far as its line says."""

    kind: str
    line: Line
    # The pattern's other groups.
    facts: Mapping[str, str]
    rank: int | None = None
    node: str = ""
    pid: int | None = None
    # As `srun -l` numbers it: a rank, or one torchrun.
    task: int | None = None
    local_rank: int | None = None


@dataclass(frozen=True, slots=True)
class Progress:
    """How far one rank has come in one process group, whose collectives are numbered."""

    line: Line
    # The last that it has called. -1 where that is not known.
    called: int
    # The first whose end it has not seen.
    waits_in: int | None = None
    # Whether its GPU is known to have begun that one.
    has_started: bool = False
    # A later one, which no other rank can finish before this rank has finished `waits_in`.
    next_of_all: int | None = None
    # What its last collectives were, by their numbers.
    calls: tuple[tuple[int, str], ...] = ()
    # The group's ranks for whose send or receive it waits. -1 for one that is not named.
    peers: tuple[int, ...] = ()


@dataclass(frozen=True)
class Dump:
    rank: int
    line: Line
    progress: Mapping[str, Progress]
    members: Mapping[str, Sequence[int]]


@dataclass
class Job:
    name: str
    events: list[Event] = field(default_factory=list)
    dumps: list[Dump] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Its nodes in the order of their ranks, where the user or the scheduler has said so.
    hosts: Sequence[str] = ()
    ranks_per_node: int = 0
    gpus_per_node: int = 0

    def of_kind(self, *kinds: str) -> list[Event]:
        return [event for event in self.events if event.kind in kinds]
