"""How each clause of the site file stands, after all the runs that were given."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace

from gpumuster import text
from gpumuster.checks.outcomes import Symptom
from gpumuster.file.results import Run
from gpumuster.machine.site import Expectation, Site
from gpumuster.verdict.checking import NOT_CHECKED, Checked, Tally


@dataclass(frozen=True)
class Clause:
    key: str
    wanted: str
    # Those that it applies to, as the file names them, or "all".
    nodes: str
    # "met", "unmet" or "not-checked".
    outcome: str
    unmet_nodes: tuple[str, ...]
    unchecked_nodes: tuple[str, ...]
    # What was seen, and where.
    found: str

    def __str__(self) -> str:
        return f"{self.key} = {self.wanted}: {self.found}"


def clauses_of(site: Site, run: Run, checked: Checked) -> list[Clause]:
    tallies, symptoms = defaultdict(list), defaultdict(list)
    for tally in checked.tallies:
        tallies[tally.name].append(tally)
    for symptom in checked.symptoms:
        symptoms[symptom.check].append(symptom)
    expectations = list(site.expectations)
    if len(run.start_times) == 1 and run.attrs.get("command") == "check":
        # A health check speaks only for its own node.
        expectations = [
            replace(each, nodes=replace(each.nodes, names=frozenset()))
            for each in expectations
            if tallies[each.name]
        ]
    return [_clause(each, tallies[each.name], symptoms[each.name]) for each in expectations]


def _clause(expected: Expectation, tallies: list[Tally], symptoms: list[Symptom]) -> Clause:
    # For each outcome, the nodes that have it for each reason.
    nodes: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for symptom in symptoms:
        seen = symptom.sentence.removeprefix("shows ").rpartition(", where the site")[0]
        nodes["unmet"][seen].add(symptom.part.node)
    for tally in (tally for tally in tallies if tally.outcome != "fail"):
        outcome = "met" if tally.outcome == "pass" else NOT_CHECKED
        nodes[outcome][tally.against] |= {part.node for part in tally.parts}
    if absent := expected.nodes.names - {part.node for each in tallies for part in each.parts}:
        nodes[NOT_CHECKED]["not in the run"] = set(absent)
    outcomes = [outcome for outcome in ("unmet", NOT_CHECKED, "met") if outcome in nodes]
    found = [
        f"{outcome.replace('-', ' ')} on {text.host_list(where)} ({why})"
        for outcome in outcomes
        for why, where in nodes[outcome].items()
    ]
    unmet, unchecked = (
        tuple(text.in_natural_order(set().union(*nodes[outcome].values())))
        for outcome in ("unmet", NOT_CHECKED)
    )
    return Clause(
        expected.key,
        expected.wanted_text,
        expected.nodes.text,
        outcomes[0] if outcomes else NOT_CHECKED,
        unmet,
        unchecked,
        "; ".join(text.shortened(found, 8)) or f"no node of the run is among {expected.nodes.text}",
    )
