"""Runs every check, and gives each part one outcome of each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from importlib import import_module

from gpumuster.checks.catalog import CHECKS
from gpumuster.checks.facts import Facts
from gpumuster.checks.network.flows import parts_at
from gpumuster.checks.outcomes import (
    NotChecked,
    Note,
    Outcome,
    Part,
    Passed,
    Symptom,
)
from gpumuster.checks.site.contract import outcomes_by_clause
from gpumuster.verdict.cycles import cycle_symptoms
from gpumuster.verdict.explained import with_nearest_causes, without_meant_limits

NOT_CHECKED = "not-checked"


@dataclass(frozen=True)
class Tally:
    """The parts to which one check gave one outcome."""

    name: str
    # "pass", "warn", "fail" or "not-checked".
    outcome: str
    # What they were held against, or why they were not.
    against: str
    parts: tuple[Part, ...]


@dataclass
class Checked:
    symptoms: list[Symptom]
    tallies: list[Tally]
    # In words.
    checked: list[str]
    not_checked: list[NotChecked]
    notes: list[str]
    # By check.
    passed: dict[str, list[Passed]] = field(default_factory=dict)


def run_checks(facts: Facts) -> Checked:
    def signed(symptom: Symptom, name: str) -> Symptom:
        teams = tuple(facts.conditions.parts[rank] for rank in sorted(symptom.ranks))
        return replace(symptom, check=name, via=symptom.via or teams)

    clauses = outcomes_by_clause(facts)
    of_checks = {name: import_module(f"gpumuster.checks.{name}").check(facts) for name in CHECKS}
    said: dict[str, list[Outcome]] = {
        name: [signed(each, name) if isinstance(each, Symptom) else each for each in own]
        for name, own in (without_meant_limits(of_checks, clauses) | clauses).items()
    }
    found = [each for own in said.values() for each in own if isinstance(each, Symptom)]
    symptoms = with_nearest_causes(facts.conditions, found)
    # The words for a clause are made once all runs have been heard.
    outcomes = [outcome for name in CHECKS for outcome in said[name]]
    of_cycles = list(cycle_symptoms(facts, found))
    symptoms += [each for each in of_cycles if isinstance(each, Symptom)]
    outcomes += of_cycles
    passed = [outcome for outcome in outcomes if isinstance(outcome, Passed)]
    in_few_words = "; ".join(
        dict.fromkeys(each.words for each in passed if each.words and each.parts)
    )
    parts = _parts_by_kind(facts)
    return Checked(
        symptoms,
        [
            tally
            for name, own in said.items()
            for tally in _tallies(name, own, symptoms, parts.get(CHECKS.get(name, ""), set()))
        ],
        [line for each in passed for line in each.figures] + [in_few_words] * bool(in_few_words),
        [outcome for outcome in outcomes if isinstance(outcome, NotChecked)],
        [outcome.words for outcome in outcomes if isinstance(outcome, Note)],
        {name: [each for each in own if isinstance(each, Passed)] for name, own in said.items()},
    )


def _parts_by_kind(facts: Facts) -> dict[str, set[Part]]:
    """All that the job had, tested or not. On the CPU a node stands in for its ranks' GPUs."""
    run, components = facts.run, facts.run.components
    without_a_rank = {
        Part("gpu", uuid, node)
        for node, listed in zip(run.nodes["node"], run.nodes["untested"], strict=True)
        for uuid in filter(None, listed.split(","))
    }
    is_port = (components["kind"] == "port") & (components["used_for"] == "jobs")
    switches = components["name"][components["kind"] == "switch"]
    return {
        "gpu": {*facts.conditions.parts, *without_a_rank},
        "node": set(map(Part.of_node, {*run.nodes["node"], *run.ranks["node"]} - {""})),
        "port": set(parts_at(components[is_port])),
        "switch": {Part("switch", name, "") for name in switches},
    }


def _tallies(
    name: str, said: list[Outcome], symptoms: list[Symptom], parts: set[Part]
) -> Iterator[Tally]:
    """A part gets the first outcome that claims it, so a pass is what is left of a check."""
    passed = [outcome for outcome in said if isinstance(outcome, Passed)]
    against = passed[-1].against if passed else ""
    own = [symptom for symptom in symptoms if symptom.check == name]
    claims: list[tuple[str, str, Iterable[Part]]] = [
        *(
            (level, against, [symptom.part for symptom in own if symptom.verdict == level])
            for level in ("fail", "warn")
        ),
        # Those that could not be decided, and those that another check's finding explains.
        (
            NOT_CHECKED,
            "see the findings",
            [each.part for each in said if isinstance(each, Symptom) and each.flags],
        ),
        *((NOT_CHECKED, each.words, each.parts) for each in said if isinstance(each, NotChecked)),
        *(("pass", each.against, each.parts) for each in passed),
        (NOT_CHECKED, "not measured, or nothing to hold it against", parts),
    ]
    claimed: set[Part] = set()
    groups: dict[tuple[str, str], list[Part]] = defaultdict(list)
    for outcome, words, some in claims:
        if new := set(some) - claimed:
            groups[outcome, words] += new
            claimed |= new
    for (outcome, words), some in groups.items():
        yield Tally(name, outcome, words, tuple(some))
