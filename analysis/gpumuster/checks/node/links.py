"""The state and the error counters of a GPU's NVLinks and of its path to the host."""

from __future__ import annotations

from collections.abc import Iterator

from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import Outcome


def check(facts: Facts) -> Iterator[Outcome]:
    to_host = ["pcie-replays", "pcie-bridges", "c2c-errors"]
    sources = [*to_host, "nvlinks", "nvlink-errors", "nvlink-fabric"]
    words = "that the NVLinks are up" * bool(facts.sources.read_for("nvlinks"))
    return facts.sources.outcomes(sources, "gpu", words)
