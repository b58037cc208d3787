"""What a check says of the parts of a cluster."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from gpumuster import text
from gpumuster.machine.rules import CAUSES

GRAVITY = {"pass": 0, "note": 1, "inconclusive": 2, "warn": 3, "fail": 4}


MOST_NAMED = 8


@dataclass(frozen=True)
class Part:
    """What an outcome is about."""

    kind: str
    name: str
    node: str
    pci_address: str = ""
    model: str = ""
    # The nodes of a group.
    members: tuple[str, ...] = ()
    index: float = field(default=math.nan, compare=False)

    def __hash__(self) -> int:
        # A large run puts each of its GPUs in several sets for every check.
        return hash((self.node, self.name))

    @property
    def slot(self) -> tuple[str, str]:
        """Its place, which another card may take. The slices of a GPU share its address."""
        is_card = self.kind == "gpu" and not self.name.startswith("MIG-")
        return self.node, self.pci_address if is_card and self.pci_address else self.name

    @staticmethod
    def of_rank(rank: dict[str, Any]) -> Part:
        """Its GPU, or its node where it has none."""
        if not rank["gpu_uuid"]:
            return Part.of_node(rank["node"])
        return Part(
            "gpu",
            rank["gpu_uuid"],
            rank["node"],
            rank["pci_address"],
            rank["gpu_model"],
            index=rank["gpu_index"],
        )

    @staticmethod
    def of_node(node: str) -> Part:
        return Part("node", node, node)

    @property
    def in_node(self) -> str:
        """Its name, where the node has been said."""
        facts = {"gpu_index": self.index, "pci_address": self.pci_address, "gpu_uuid": self.name}
        return text.gpu_name(facts) if self.kind == "gpu" else self.name

    def __str__(self) -> str:
        if self.kind == "group":
            return text.host_list(self.members)
        return f"{self.node}:" if self.kind == "node" else f"{self.node} {self.in_node}".strip()


FLEET = Part("fleet", "fleet", "")


@dataclass(frozen=True)
class Symptom:
    """What speaks against one part, as a `note`, `warn` or `fail`."""

    part: Part
    verdict: str
    # A key of the rules' causes.
    code: str
    # What the part does, as it follows the part's name.
    sentence: str
    excess: float = math.nan
    case: str = ""
    # Whether it was found against the run's other parts, so that they cannot all share it.
    stands_out: bool = False
    # The rank that it fails, where that has no GPU to name.
    rank: int = -1
    # For what is not slowness: the case in which it went wrong.
    phase: str = ""
    # For work in teams: the ranks whose work showed it.
    ranks: frozenset[int] = frozenset()
    # The name of the check that found it.
    check: str = ""
    # What a later run must repeat to clear it: tests, benchmarks, rates or sources, by name.
    tests: frozenset[str] = frozenset()
    # The resources that the later run must load too, where this one did.
    loads: Sequence[str] = ()
    # The parts on which it was measured, where those are not `part`.
    via: tuple[Part, ...] = ()

    @property
    def cause(self) -> str:
        return CAUSES[self.code].name

    @property
    def message(self) -> str:
        if self.part.kind == "node" and self.sentence.startswith("shows "):
            return f"{self.part} it {self.sentence}"
        return f"{self.part} {self.sentence}"

    @property
    def flags(self) -> bool:
        return GRAVITY[self.verdict] > GRAVITY["note"]


@dataclass(frozen=True)
class Passed:
    """These parts were held against a reference. Those with no symptom in this check pass it."""

    parts: Collection[Part]
    against: str
    # What the verdict prints as checked: a few words, or a line for each figure.
    words: str = ""
    figures: Sequence[str] = ()
    # Those held against it in one of a symptom's `tests`, where that is not all of `parts`.
    parts_in: Callable[[str], Collection[Part]] | None = None
    # Whether the reference was only the run's other parts, which may all be as sick.
    among_peers: bool = False


@dataclass(frozen=True)
class NotChecked:
    """What the verdict prints as not checked. These parts do not pass the check."""

    words: str
    parts: Collection[Part] = ()
    # Whether the job was asked for it, so that the run cannot end well without.
    is_required: bool = False


@dataclass(frozen=True)
class Note:
    """A remark on the run, and not on one part."""

    words: str


Outcome = Symptom | Passed | NotChecked | Note
