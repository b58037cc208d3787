"""A GPU's clocks, power, heat and PCIe link, as they were read under load."""

from __future__ import annotations

from collections.abc import Iterator

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.observed import READINGS
from gpumuster.checks.outcomes import NotChecked, Outcome

WORDS = "PCIe links and clocks"


def check(facts: Facts) -> Iterator[Outcome]:
    gpus = {part for part in facts.conditions.parts if part.kind == "gpu"}
    if unread := gpus.difference(facts.sources.read_for(READINGS)):
        yield NotChecked(f"{WORDS} of {text.plural(len(unread), 'GPU')}", unread)
    sources = [READINGS, "power-limit", "power-brakes", "memory-temperature"]
    yield from facts.sources.outcomes(sources, "gpu", WORDS if gpus - unread else "")
