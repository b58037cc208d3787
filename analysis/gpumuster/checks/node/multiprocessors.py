"""Holds each of a GPU's SMs against its others."""

from __future__ import annotations

from collections.abc import Iterator

from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import Outcome, Passed


def check(facts: Facts) -> Iterator[Outcome]:
    yield from facts.observed_in("sm")
    yield Passed(facts.parts_that_ran("sm"), "its other SMs")
