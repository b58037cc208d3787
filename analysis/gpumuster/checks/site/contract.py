"""Holds each node against each clause of the site file. Every clause is a check of its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import NotChecked, Outcome, Part, Passed, Symptom
from gpumuster.checks.site.readings import READERS, Reading
from gpumuster.machine.rules import RULES
from gpumuster.machine.site import Expectation

MOST_VALUES = 4


def outcomes_by_clause(facts: Facts) -> dict[str, list[Outcome]]:
    nodes = text.in_natural_order({*facts.run.nodes["node"], *facts.run.ranks["node"]} - {""})
    readings = cache(lambda key: dict(READERS[key](facts)))
    return {
        clause.name: list(_outcomes(clause, nodes, readings(clause.key)))
        for clause in facts.site.expectations
    }


def values_text(key: str, values: Iterable[float | str]) -> str:
    """As "driver 580.65", or "431 to 466 GB/s in allreduce"."""
    ordered = sorted(set(values), key=lambda value: (isinstance(value, str), value))
    words = [value if isinstance(value, str) else f"{value:.4g}" for value in ordered]
    if isinstance(ordered[0], str):
        listed = ", ".join(words[:MOST_VALUES]) + " and others" * (len(words) > MOST_VALUES)
    else:
        listed = " to ".join(dict.fromkeys((words[0], words[-1])))
    return str(RULES["clauses"][key]["says"].replace("{}", listed))


def _is_excused(clause: Expectation, reading: Reading) -> bool:
    if not reading.least or isinstance(clause.wanted, tuple):
        return bool(reading.excuse)
    return float(reading.values[0]) >= reading.least(clause.wanted)


def _outcomes(
    clause: Expectation, nodes: list[str], readings: dict[str, Reading]
) -> Iterator[Outcome]:
    rule = RULES["clauses"][clause.key]
    met: dict[Part, Reading] = {}
    unchecked = defaultdict(list)
    for node in filter(clause.nodes.__contains__, nodes):
        part = Part.of_node(node)
        reading = readings.get(node, Reading(lacking=rule["unread"]))
        short = [value for value in reading.values if not clause.is_met_by(value)]
        if short and not _is_excused(clause, reading):
            found = values_text(clause.key, short)
            sentence = f"shows {found}, where the site file expects {clause.wanted_text}"
            yield Symptom(part, "fail", rule["cause"], sentence)
        elif short or reading.lacking:
            unchecked[reading.excuse if short else reading.lacking].append(part)
        else:
            met[part] = reading
    yield from (NotChecked(why, parts) for why, parts in unchecked.items())
    if met:
        values = (value for reading in met.values() for value in reading.values)
        yield Passed(list(met), values_text(clause.key, values))
