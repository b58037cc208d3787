"""Which node or GPU is bad, by how much, and why."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from gpumuster import text, timings
from gpumuster.causes import Evidence, cause_text, crosses_the_bus
from gpumuster.outliers import FEWEST_PEERS, VERDICTS, Limits, worst_of_each
from gpumuster.results import Run
from gpumuster.schema import FAULTS


@dataclass(frozen=True)
class Finding:
    verdict: str
    node: str
    # Both are empty for a finding about a whole node.
    gpu_uuid: str
    pci_address: str
    # One sentence, which names the node and the GPU itself.
    message: str
    # How much longer than its like it took, as a share, where that is the finding.
    excess: float = math.nan


@dataclass(frozen=True)
class Verdict:
    """`gpus` has a row for each GPU, or for each rank that has none: `node`, `gpu_uuid`,
    `gpu_model`, `pci_address`, `rank`, `verdict`, `excess`, `case`, `percent_of_peak`,
    `message`."""

    gpus: pd.DataFrame
    findings: list[Finding]
    notes: list[str]
    complete: bool
    # Every time that was judged, with its `excess`.
    assessed: pd.DataFrame

    def flagged_nodes(self, strict: bool = False) -> list[str]:
        """The nodes that fail, and with `strict` those with a warning too."""
        levels = ("fail", "warn") if strict else ("fail",)
        return text.in_natural_order(
            {found.node for found in self.findings if found.verdict in levels}
        )


@dataclass(frozen=True)
class _Ruling:
    verdict: str
    what: str = ""
    causes: tuple[str, ...] | None = None
    excess: float = math.nan
    case: str = ""
    is_finding: bool = True

    def sentence(self) -> str:
        return self.what if self.causes is None else f"{self.what}; {cause_text(list(self.causes))}"


def verdict(run: Run, limits: Limits | None = None) -> Verdict:
    """Judges every GPU of a run. It needs no baseline."""
    assessed = timings.against_peers(run, limits or Limits())
    worst = {row["rank"]: row for row in text.records(worst_of_each(assessed, "rank"))}
    of_peak = timings.best_percent_of_peak(run)
    evidence = Evidence(run)
    cases = text.records(run.cases)
    faults = _faults(run)

    by_gpu: dict[Any, tuple[dict[str, Any], _Ruling]] = {}
    for rank, percent in zip(evidence.gpus, of_peak, strict=True):
        number = rank["rank"]
        rulings = [
            faults.get(number),
            _by_time(worst.get(number), rank, cases, evidence),
            _by_peak(percent, number, evidence),
            _by_sensors(number, evidence),
        ]
        ruling = max((ruling for ruling in rulings if ruling), key=_gravity)
        # Ranks that share a GPU, and merged runs, have several rows for it.
        key = rank["gpu_uuid"] or number
        if key not in by_gpu or _gravity(ruling) > _gravity(by_gpu[key][1]):
            by_gpu[key] = ({**rank, "percent_of_peak": percent}, ruling)

    rulings_by_gpu = list(by_gpu.values())
    findings = [*_node_findings(run), *_gpu_findings(rulings_by_gpu)]
    findings.sort(
        key=lambda found: (
            -VERDICTS.index(found.verdict),
            -found.excess if found.excess > 0 else -math.inf,
        )
    )
    facts = ["node", "gpu_uuid", "gpu_model", "pci_address", "rank", "percent_of_peak"]
    gpus = pd.DataFrame(
        [
            [
                *(rank[fact] for fact in facts),
                ruling.verdict,
                ruling.excess,
                ruling.case,
                ruling.sentence(),
            ]
            for rank, ruling in rulings_by_gpu
        ],
        columns=[*facts, "verdict", "excess", "case", "message"],
    )
    return Verdict(gpus, findings, _notes(run, rulings_by_gpu), run.complete, assessed)


def _gravity(ruling: _Ruling) -> tuple[int, bool]:
    return VERDICTS.index(ruling.verdict), ruling.is_finding


def _faults(run: Run) -> dict[int, _Ruling]:
    """The rows, and then the ranks, whose status speaks for itself. An audit's rows never do."""
    rows = run.results[run.results["status"].isin([*FAULTS, "implausible"])]
    rows = rows[run.cases["role"].to_numpy()[rows["case"]] != "audit"]
    rows = rows.sort_values(
        "status", key=lambda status: status == "implausible", kind="stable"
    ).drop_duplicates("rank")
    titles = text.titles(run.cases)
    faults = [{**row, "phase": titles[row["case"]]} for row in text.records(rows)]
    faults += text.records(run.ranks[run.ranks["status"].isin(FAULTS)])
    happened = {
        "wrong": "gave a wrong result",
        "failed": "failed",
        "timeout": "hung",
        "lost": "was lost",
        "implausible": "cannot be judged",
    }
    return {
        fault["rank"]: _Ruling(
            "fail" if fault["status"] in FAULTS else "inconclusive",
            happened[fault["status"]]
            + (f" in {fault['phase']}" if fault["phase"] else "")
            + (f": {fault['message']}" if fault["message"] else ""),
        )
        for fault in faults
    }


def _by_time(
    row: dict[str, Any] | None,
    rank: dict[str, Any],
    cases: list[dict[str, Any]],
    evidence: Evidence,
) -> _Ruling:
    if row is None:
        reason = (
            "shared with other ranks, so not timed fairly"
            if rank["shared"]
            else "no times to judge"
        )
        return _Ruling("inconclusive", reason, is_finding=False)
    if not row["compared"]:
        return _Ruling(
            "inconclusive",
            f"too few peers to compare (it takes {FEWEST_PEERS} of a model)",
            is_finding=False,
        )
    case = cases[row["case"]]
    ruling = _Ruling(row["verdict"], excess=row["excess"], case=text.title(case), is_finding=False)
    if ruling.verdict == "pass":
        return ruling
    time = row["typical"] * (1 + row["excess"])
    twice = "" if math.isnan(row["retest"]) else ", measured twice"
    what = (
        f"is {row['excess']:.1%} slower than its peers in {ruling.case} "
        f"({text.seconds(time)} against {text.seconds(row['typical'])}{twice})"
    )
    if ruling.verdict == "inconclusive":
        what += ", but they differ too much among themselves to tell"
    return replace(
        ruling,
        what=what,
        causes=tuple(evidence.causes(rank["rank"], crosses_the_bus(case))),
        is_finding=True,
    )


def _by_peak(percent: float, rank: int, evidence: Evidence) -> _Ruling | None:
    if not percent < timings.LEAST_PERCENT_OF_PEAK:
        return None
    what = (
        f"reaches only {percent:.0f}% of its own pin "
        "bandwidth, where a healthy GPU reaches 80% or more"
    )
    causes = tuple(evidence.causes(rank, crosses_the_bus=False))
    return _Ruling("fail", what, causes, case="memory bandwidth")


def _by_sensors(rank: int, evidence: Evidence) -> _Ruling | None:
    if damage := evidence.damage(rank):
        return _Ruling("fail", f"has {' and '.join(damage)}")
    if signs := evidence.narrow_link(rank) + evidence.slowdown(rank):
        return _Ruling("warn", f"shows {' and '.join(signs)} under load")
    return None


def _gpu_findings(rulings: list[tuple[dict[str, Any], _Ruling]]) -> list[Finding]:
    by_node = defaultdict(list)
    for rank, ruling in rulings:
        by_node[rank["node"]].append((rank, ruling))
    findings = []
    for node, gpus in by_node.items():
        all_slow = all(ruling.verdict in ("warn", "fail") and ruling.case for _, ruling in gpus)
        if all_slow and len(gpus) > 1:
            slowest = max(
                (ruling for _, ruling in gpus), key=lambda ruling: (_gravity(ruling), ruling.excess)
            )
            message = f"{node}: all {len(gpus)} GPUs are slow; the slowest {slowest.sentence()}"
            findings.append(Finding(slowest.verdict, node, "", "", message, slowest.excess))
            continue
        # A dead driver leaves every rank of its node without a GPU, and with the same words.
        alike = defaultdict(list)
        for rank, ruling in gpus:
            if ruling.is_finding:
                alike[rank["gpu_uuid"], ruling.sentence()].append((rank, ruling))
        for (uuid, sentence), ((rank, ruling), *others) in alike.items():
            subject = f"{node}: each of {len(others) + 1} ranks" if others else text.subject(rank)
            message = f"{subject} {sentence}"
            findings.append(
                Finding(ruling.verdict, node, uuid, rank["pci_address"], message, ruling.excess)
            )
    return findings


def _node_findings(run: Run) -> list[Finding]:
    findings = [
        Finding("fail", node["node"], "", "", f"{node['node']}: {node['message']}")
        for node in text.records(run.nodes[run.nodes["status"].isin(FAULTS)])
    ]
    for link in text.records(timings.slow_links(run)):
        message = (
            f"{link['node']}: its network {link['kind']} test is "
            f"{link['excess']:.0%} slower than other nodes', with each of "
            f"{link['partners']} partners; likely cause: its own adapter, cable or switch port"
        )
        findings.append(Finding(link["verdict"], link["node"], "", "", message, link["excess"]))
    return findings


def _notes(run: Run, rulings: list[tuple[dict[str, Any], _Ruling]]) -> list[str]:
    notes = (
        []
        if run.complete
        else ["the run is incomplete: it was cut short, and later benchmarks are missing"]
    )
    undecided = defaultdict(list)
    for rank, ruling in rulings:
        if ruling.verdict == "inconclusive" and not ruling.is_finding:
            undecided[ruling.what].append(rank["percent_of_peak"])
    for reason, percents in undecided.items():
        lowest = pd.Series(percents, dtype=float).min()
        held = (
            ""
            if math.isnan(lowest)
            else f"; held against its own pin bandwidth, the lowest reaches {lowest:.0f}%"
        )
        notes.append(f"{len(percents)} inconclusive: {reason}{held}")
    if crowded := [rank for rank, _ in rulings if rank["other_processes"] > 0]:
        notes.append(
            f"another process was on {text.plural(len(crowded), 'GPU')} during the run, "
            f"such as {text.subject(crowded[0])}"
        )
    if untested := [node for node in text.records(run.nodes) if node["untested"]]:
        notes.append(
            f"no rank tested some GPUs of {text.plural(len(untested), 'node')}, "
            f"such as {untested[0]['untested']} on {untested[0]['node']}"
        )
    return notes
