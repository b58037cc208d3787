"""Whether each port is up, as trained and cabled as its like, and can be driven by RDMA."""

from __future__ import annotations

from collections.abc import Iterator

from gpumuster.checks.facts import Facts
from gpumuster.checks.network.flows import parts_at
from gpumuster.checks.outcomes import Outcome, Passed


def check(facts: Facts) -> Iterator[Outcome]:
    yield from facts.sources.outcomes(["port-state", "link", "acs"], "port")
    driven = parts_at(facts.run.components[facts.run.components["transport"] != ""])
    yield Passed(
        [], "the limits of the health rules", parts_in=lambda test: driven * (test == "link")
    )
