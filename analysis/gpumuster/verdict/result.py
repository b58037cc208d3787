"""Which part is bad, by how much, why, and what to do about it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from gpumuster import text
from gpumuster.checks.observed import unknown_causes
from gpumuster.checks.outcomes import Symptom
from gpumuster.machine.rules import CAUSES
from gpumuster.machine.site import NO_SITE, Site
from gpumuster.verdict.checking import Tally
from gpumuster.verdict.contract import Clause, clauses_of
from gpumuster.verdict.coverage import Coverage
from gpumuster.verdict.findings import Finding, Findings, findings_of, joined
from gpumuster.verdict.judged import RULING, Judged
from gpumuster.verdict.notes import noted
from gpumuster.verdict.waivers import WAIVED, Waiving

OK, FINDING, USAGE, CUT_SHORT = range(4)


@dataclass(frozen=True)
class Verdict:
    """`gpus` has a row for each GPU, or for each rank that has none, with `FACTS` and `RULING`."""

    gpus: pd.DataFrame
    findings: list[Finding]
    notes: list[str]
    complete: bool
    # Every time that was judged, with its `excess`.
    assessed: pd.DataFrame
    # Those of the notes that are about a component, with their causes and actions.
    noted: list[Finding] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)
    # Each GPU's best rates, with the expected ones.
    rates: pd.DataFrame = field(default_factory=pd.DataFrame)
    checks: list[Tally] = field(default_factory=list)
    # Whether some of `not_checked` is what the job was asked to test.
    lacks_something: bool = False
    symptoms: Findings = field(default_factory=dict)
    # Those of the site file, and the findings that it waives, which are not among `findings`.
    clauses: list[Clause] = field(default_factory=list)
    waived: list[Finding] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        """Whether the run has tested all that it had and was asked to."""
        return self.complete and self.coverage.is_whole and not self.lacks_something

    def status(self, strict: bool = False) -> int:
        """The exit status."""
        if self.flagged(strict):
            return FINDING
        if any(found.cause == "set-up" for found in self.findings):
            return USAGE
        is_undecided = any(found.verdict == "inconclusive" for found in self.findings)
        return OK if self.is_whole and not is_undecided else CUT_SHORT

    def flagged(self, strict: bool = False) -> list[Finding]:
        """The findings that fail, and with `strict` the warnings too."""
        levels = ("fail", "warn") if strict else ("fail",)
        return [found for found in self.findings if found.verdict in levels]

    def flagged_nodes(self, strict: bool = False) -> list[str]:
        """The nodes that fail, and with `strict` those with a warning too."""
        nodes = {node for found in self.flagged(strict) for node in (found.node, *found.nodes)}
        return text.in_natural_order(nodes - {""})


def verdict_of(judged: Judged, notes: Sequence[str] = (), site: Site = NO_SITE) -> Verdict:
    checked, nodes = judged.checked, set(judged.run.ranks["node"])
    waiving = Waiving.of(site, checked.symptoms)
    gpus = _gpu_table(judged.ranks, waiving.counted, waiving.waived)
    remarks = noted(judged.remarks, checked.symptoms)
    findings = findings_of(waiving.counted, judged.gpus, nodes)
    clauses = clauses_of(site, judged.run, checked)
    notes = [*notes, *waiving.notes()]
    return Verdict(
        gpus,
        list(findings),
        [*notes, *_run_notes(judged, gpus), *checked.notes, *(each.message for each in remarks)],
        judged.complete,
        judged.assessed,
        remarks,
        checked.checked,
        list(dict.fromkeys(each.words for each in checked.not_checked)),
        judged.coverage,
        judged.rates,
        checked.tallies,
        any(each.is_required for each in checked.not_checked) or _lacks_a_clause(clauses),
        findings,
        clauses,
        list(waiving.findings(judged.gpus, nodes)),
    )


def _lacks_a_clause(clauses: list[Clause]) -> bool:
    """A pattern may match no node of one run, as long as the contract says something of it."""
    says_nothing = all(each.outcome == "not-checked" for each in clauses)
    return any(each.unchecked_nodes or says_nothing for each in clauses)


def _by_gpu(symptoms: list[Symptom]) -> dict[Hashable, list[Symptom]]:
    against: dict[Hashable, list[Symptom]] = defaultdict(list)
    for symptom in symptoms:
        against[symptom.part.name if symptom.part.kind == "gpu" else None].append(symptom)
        against[symptom.rank].append(symptom)
    return against


def _gpu_table(ranks: pd.DataFrame, symptoms: list[Symptom], waived: list[Symptom]) -> pd.DataFrame:
    """Ranks that share a GPU have one row."""
    against, set_aside = _by_gpu(symptoms), _by_gpu(waived)
    table = {}
    for rank in text.records(ranks):
        own = against.get(key := rank["gpu_uuid"] or rank["rank"]) or set_aside.get(key)
        if own:
            symptom = joined(own)
            level = symptom.verdict if key in against else WAIVED
            ruling = [level, symptom.excess, symptom.case, symptom.sentence]
            rank |= zip(RULING, [*ruling, symptom.cause, CAUSES[symptom.code].action], strict=True)
        if key not in table or (own and own[0].rank == rank["rank"]):
            table[key] = list(rank.values())
    return pd.DataFrame(table.values(), columns=ranks.columns)


def _run_notes(judged: Judged, gpus: pd.DataFrame) -> list[str]:
    run, coverage, notes = judged.run, judged.coverage, []
    if not judged.complete:
        notes.append("the run is incomplete: it was cut short, and later benchmarks are missing")
    undecided = gpus["message"][(gpus["verdict"] == "inconclusive") & (gpus["cause"] == "")]
    notes += [f"{count} inconclusive: {reason}" for reason, count in Counter(undecided).items()]
    if nodes := coverage.untested_nodes:
        reasons = run.nodes[run.nodes["node"].isin(nodes) & (run.nodes["message"] != "")]
        why = "".join(
            f"; {text.host_list(alike['node'])}: {reason}"
            for reason, alike in reasons.groupby("message")
        )
        notes.append(
            f"nothing was tested on {text.plural(len(nodes), 'node')} of the job: "
            f"{text.host_list(nodes)}{why}"
        )
    tested = {"", *run.ranks["gpu_uuid"]}
    if untested := {
        node: listed
        for node, listed in zip(run.nodes["node"], run.nodes["untested"], strict=True)
        if not tested.issuperset(listed.split(","))
    }:
        node, listed = next(iter(untested.items()))
        notes.append(
            f"no rank tested some GPUs of {text.plural(len(untested), 'node')}, "
            f"such as {listed} on {node}; start a rank for each, as gpumuster-job does"
        )
    if run.attrs.get("mpi_bypasses"):
        notes.append(
            f"MPI ran by {run.attrs.get('mpi_transport')}, so its times between nodes are those "
            "of TCP; load an MPI whose UCX was built with --enable-mt"
        )
    if unknown := unknown_causes(run):
        notes.append(
            f"this release has no rule for what was observed as {', '.join(unknown)}; "
            "upgrade gpumuster-analyze"
        )
    return notes
