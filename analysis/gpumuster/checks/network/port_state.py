"""Whether each port is up, as trained and cabled as its like, and can be driven by RDMA."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from gpumuster.checks.facts import Facts
from gpumuster.checks.network.flows import parts_at
from gpumuster.checks.outcomes import Outcome, Passed, Symptom
from gpumuster.checks.sources import AGAINST

WORDS = "the state and rate of the ports for jobs"
# What only other ports can show, and so what a retest needs.
NEEDS = {
    "port-trained-low": "like ports",
    "narrow-adapter-link": "like ports",
    "miscabled-port": "rails",
}


def check(facts: Facts) -> Iterator[Outcome]:
    for outcome in facts.sources.outcomes(["port-state", "link", "acs"], "port", WORDS):
        if isinstance(outcome, Symptom) and outcome.cause in NEEDS:
            outcome = replace(outcome, tests=frozenset({NEEDS[outcome.cause]}))
        yield outcome
    ports = facts.run.components[facts.run.components["used_for"] == "jobs"]
    driven = {"link": parts_at(ports[ports["transport"] != ""])}
    yield Passed([], AGAINST, parts_in=lambda test: driven.get(test, []))
    held = {"like ports": parts_at(ports), "rails": parts_at(ports[ports["rail"] != ""])}
    yield Passed([], AGAINST, parts_in=lambda test: held.get(test, []), among_peers=True)
