"""Holds the memory of a host's NUMA nodes against each other."""

from __future__ import annotations

from collections.abc import Iterator

from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import Outcome


def check(facts: Facts) -> Iterator[Outcome]:
    return facts.sources.outcomes(["numa-memory"], "node")
