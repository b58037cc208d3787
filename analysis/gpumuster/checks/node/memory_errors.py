"""A GPU's ECC errors, remapped rows and retired pages."""

from __future__ import annotations

from collections.abc import Iterator

from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import Outcome


def check(facts: Facts) -> Iterator[Outcome]:
    return facts.sources.outcomes(["ecc", "remapping", "sram-threshold"], "gpu", "ECC")
