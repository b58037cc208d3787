"""What a site expects of its nodes, and which findings it has accepted for a time."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timezone
from fnmatch import fnmatchcase

from gpumuster.machine.rules import RULES


def matches(value: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(value.lower(), pattern.lower()) for pattern in patterns)


@dataclass(frozen=True)
class Nodes:
    """Those that a table of the file is about."""

    # As the file has it.
    text: str = "all"
    names: frozenset[str] = frozenset()
    patterns: tuple[str, ...] = ("*",)

    def __contains__(self, node: str) -> bool:
        return node in self.names or matches(node, self.patterns)


@dataclass(frozen=True)
class Expectation:
    """One clause of the contract."""

    # The name of its check.
    name: str
    # One of the rules' `clauses`.
    key: str
    wanted: float | tuple[str, ...]
    nodes: Nodes

    @property
    def wanted_text(self) -> str:
        return " or ".join(self.wanted) if isinstance(self.wanted, tuple) else f"{self.wanted:g}"

    def is_met_by(self, value: float | str) -> bool:
        if isinstance(self.wanted, tuple):
            return matches(str(value), self.wanted)
        if RULES["clauses"][self.key]["is"] == "exactly":
            return abs(float(value) - self.wanted) < 1
        return float(value) >= self.wanted


@dataclass(frozen=True)
class Waiver:
    cause: str
    nodes: Nodes
    # Its last day, in UTC.
    until: date
    reason: str

    @property
    def has_ended(self) -> bool:
        return self.until < datetime.now(timezone.utc).date()

    def __str__(self) -> str:
        return f"waived until {self.until}: {self.reason}"


@dataclass(frozen=True)
class Site:
    expectations: tuple[Expectation, ...] = ()
    waivers: tuple[Waiver, ...] = ()


NO_SITE = Site()
