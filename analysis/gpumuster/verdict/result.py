"""Which part is bad, by how much, why, and what to do about it."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from gpumuster import text
from gpumuster.checks.conditions import Conditions
from gpumuster.checks.facts import Facts
from gpumuster.checks.observed import unknown_causes
from gpumuster.checks.outcomes import Symptom
from gpumuster.checks.outliers import worst_of_each
from gpumuster.checks.peers import Limits
from gpumuster.file.results import Run
from gpumuster.machine.rates import in_cases
from gpumuster.machine.rules import CAUSES
from gpumuster.verdict.checking import Tally, run_checks
from gpumuster.verdict.coverage import Coverage, coverage_of
from gpumuster.verdict.findings import Finding, findings_of, joined
from gpumuster.verdict.notes import noted
from gpumuster.verdict.superseded import current_state

FACTS = ["node", "gpu_index", "gpu_uuid", "gpu_model", "serial", "pci_address", "rank"]
FACTS += ["percent_of_peak"]
RULING = ["verdict", "excess", "case", "message", "cause", "action"]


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

    def flagged(self, strict: bool = False) -> list[Finding]:
        """The findings that fail, and with `strict` the warnings too."""
        levels = ("fail", "warn") if strict else ("fail",)
        return [found for found in self.findings if found.verdict in levels]

    def flagged_nodes(self, strict: bool = False) -> list[str]:
        """The nodes that fail, and with `strict` those with a warning too."""
        nodes = {node for found in self.flagged(strict) for node in (found.node, *found.nodes)}
        return text.in_natural_order(nodes - {""})


def verdict(run: Run, limits: Limits | None = None, baseline: Run | None = None) -> Verdict:
    """Judges every part of a run: against like parts of that run, against the like GPUs of an
    earlier `baseline` if there is one, and against what its hardware should do."""
    current = current_state(run)
    run, baseline = current.run, baseline and current_state(baseline).run
    facts = Facts(run, limits or Limits(), baseline, current.retested_in_teams)
    checked = run_checks(facts)
    conditions, symptoms = facts.conditions, checked.symptoms
    gpus = _gpu_table(run, conditions, symptoms, facts.assessed, facts.rates)
    coverage = coverage_of(run)
    remarks = noted(conditions, symptoms)
    return Verdict(
        gpus,
        findings_of(
            symptoms,
            {part for part in conditions.parts if part.kind == "gpu"},
            set(run.ranks["node"]),
        ),
        [
            *current.notes,
            *_run_notes(run, gpus, coverage),
            *checked.notes,
            *(remark.message for remark in remarks),
        ],
        run.complete,
        facts.assessed,
        remarks,
        checked.checked,
        checked.not_checked,
        coverage,
        facts.rates,
        checked.tallies,
    )


def _gpu_table(
    run: Run,
    conditions: Conditions,
    symptoms: list[Symptom],
    assessed: pd.DataFrame,
    rates: pd.DataFrame,
) -> pd.DataFrame:
    memory = rates[rates["resource"] == "memory"].set_index("rank")["rate"]
    ranks = run.ranks.assign(percent_of_peak=100 * memory / run.ranks["peak_bandwidth"])
    # Ranks that share a GPU, and merged runs, have several rows for it.
    keys = [uuid or rank for rank, uuid in enumerate(ranks["gpu_uuid"])]
    against: dict[Any, list[Symptom]] = defaultdict(list)
    for symptom in symptoms:
        if symptom.part.kind == "gpu":
            against[symptom.part.name].append(symptom)
        if symptom.rank >= 0 and not ranks["gpu_uuid"][symptom.rank]:
            against[symptom.rank].append(symptom)

    # What the host's path did is said of the node, and does not colour its GPU.
    is_own = (run.cases["resource"] != "host-link").to_numpy()[assessed["case"]]
    own = worst_of_each(assessed, "rank", is_own & assessed["compared"].to_numpy(bool))
    worst = {row["rank"]: row for row in text.records(own[["rank", "case", "excess"]])}
    timed = {keys[rank] for rank in assessed["rank"].unique()}
    # Where only work between GPUs or a stress was asked for, that is what a GPU has passed.
    results = run.outcomes
    is_stress = in_cases(run, run.cases["role"] == "stress")
    in_team = ((results["team"] >= 0) | is_stress) & (results["status"] == "ok")
    is_shared = ranks["shared"].to_numpy()
    timed |= {keys[rank] for rank in results["rank"][in_team].unique() if not is_shared[rank]}
    titles = text.titles(run.cases)

    table = {}
    for key, rank in zip(keys, text.records(ranks[[*FACTS, "shared"]]), strict=True):
        row = worst.get(rank["rank"])
        if key in against:
            symptom = joined(against[key])
            ruling = [symptom.verdict, symptom.excess, symptom.case, symptom.sentence]
            ruling += [symptom.cause, CAUSES[symptom.code].action]
        elif key in timed:
            figures = (row["excess"], titles[row["case"]]) if row else (math.nan, "")
            ruling = ["pass", *figures, "", "", ""]
        else:
            shared = "shared with other ranks, so not timed fairly"
            reason = shared if rank["shared"] else "no times to judge"
            ruling = ["inconclusive", math.nan, "", reason, "", ""]
        if key not in table or (key in against and against[key][0].rank == rank["rank"]):
            table[key] = [*(rank[fact] for fact in FACTS), *ruling]
    return pd.DataFrame(table.values(), columns=[*FACTS, *RULING])


def _run_notes(run: Run, gpus: pd.DataFrame, coverage: Coverage) -> list[str]:
    notes = []
    if not run.complete:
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
    if untested := [node for node in text.records(run.nodes) if node["untested"]]:
        notes.append(
            f"no rank tested some GPUs of {text.plural(len(untested), 'node')}, "
            f"such as {untested[0]['untested']} on {untested[0]['node']}"
        )
    if "fall-back" in (transport := str(run.attrs.get("mpi_transport", ""))):
        notes.append(
            f"MPI ran by {transport}, so its times between nodes are those of TCP; "
            "load an MPI whose UCX was built with --enable-mt"
        )
    if unknown := unknown_causes(run):
        notes.append(
            f"this release has no rule for what was observed as {', '.join(unknown)}; "
            "upgrade gpumuster-analyze"
        )
    return notes
