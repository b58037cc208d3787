"""Names the host that has less memory than hosts of its kind."""

from __future__ import annotations

from collections.abc import Iterator

from gpumuster.checks.facts import Facts
from gpumuster.checks.hosts import with_comparable_memory
from gpumuster.checks.outcomes import Outcome, Part, Passed


def check(facts: Facts) -> Iterator[Outcome]:
    yield from (symptom for symptom in facts.conditions.of_hosts if symptom.flags)
    nodes = with_comparable_memory(facts.run, facts.baseline)
    yield Passed(
        list(map(Part.of_node, nodes)), "hosts of the same kind", among_peers=not facts.baseline
    )
