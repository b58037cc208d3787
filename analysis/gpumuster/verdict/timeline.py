"""Runs in the order of their dates, each judged by itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from gpumuster import text
from gpumuster.checks.outliers import FEWEST_PEERS
from gpumuster.checks.peers import Limits
from gpumuster.file.errors import UnlikeBaselineError
from gpumuster.file.results import InputError, Run, load
from gpumuster.file.split import runs_in
from gpumuster.machine.rules import CAUSES, RULES
from gpumuster.verdict.checking import NOT_CHECKED
from gpumuster.verdict.findings import Finding
from gpumuster.verdict.result import Verdict, verdict
from gpumuster.verdict.superseded import LEAST_SHARE_OF_A_LOAD, work_done

ACROSS_NODES = {
    *RULES["between_gpus"]["causes"]["adapter"].values(),
    *RULES["between_gpus"]["causes"]["network"].values(),
    "slow-fabric",
    "tcp-fallback",
    "gpudirect-off",
    "acs-on",
}


@dataclass(frozen=True)
class Dated:
    run: Run
    file: Path
    limits: Limits
    # What it is held against besides its own GPUs, if anything.
    baseline: Run | None = None

    @property
    def start(self) -> str:
        return str(self.run.attrs.get("start_time", ""))

    @property
    def date(self) -> str:
        return text.date(self.start)

    @cached_property
    def against_baseline(self) -> Verdict | None:
        """None also where the baseline is of other models or cases."""
        try:
            return verdict(self.run, self.limits, self.baseline) if self.baseline else None
        except UnlikeBaselineError:
            return None

    @cached_property
    def result(self) -> Verdict:
        return self.against_baseline or verdict(self.run, self.limits)

    @cached_property
    def checked_slots(self) -> set[tuple[str, str, str]]:
        """Each check with the node and PCI address of each part that it came to an outcome on."""
        return {
            (tally.name, part.node, part.pci_address)
            for tally in self.result.checks
            if tally.outcome != NOT_CHECKED
            for part in tally.parts
        }

    @cached_property
    def work(self) -> pd.DataFrame:
        """What it tested on each node and in each slot, and for how long."""
        rows = work_done(self.run, self.run.results[self.run.results["status"] != "skipped"])
        rows = rows[(rows["shared"] == 0) & (rows["role"] != "audit")]
        rows = rows.assign(benchmark=self.run.cases["benchmark"].to_numpy()[rows["case"]])
        key = ["node", "pci_address", "benchmark", "crosses"]
        return rows.groupby(key, as_index=False).agg(length=("length", "max"))

    def benchmarks_behind(self, found: Finding) -> list[str]:
        """Those of this run that show it. Empty where any would, as for an Xid."""
        cases = self.run.cases.iloc[self.run.results["case"].unique()]
        if (named := found.case.partition(" ")[0]) in set(cases["benchmark"]):
            return [named]
        if crosses_nodes(found):
            is_between = (cases["role"] == "link") | cases["scope"].isin(["rail", "job"])
            return list(cases["benchmark"][is_between & (cases["resource"] == "network")].unique())
        resources = [
            name for name, rule in RULES["resources"].items() if rule["cause"] == found.cause
        ]
        is_loaded = cases["resource"].isin([*resources, *CAUSES[found.cause].slows][:1])
        return list(cases["benchmark"][is_loaded & (cases["role"] != "latency")].unique())

    def retests(self, earlier: Dated, found: Finding, node: str) -> bool:
        """Whether this run has put that node to the test that the finding came from."""
        slots = {
            (found.check, node, gpu["pci_address"])
            for gpu in text.records(earlier.result.gpus[earlier.result.gpus["node"] == node])
            if gpu["gpu_uuid"] in found.gpus
        }
        if not slots <= self.checked_slots:
            return False
        own, before = (
            each.work[(each.work["node"] == node) | (node == "")] for each in (self, earlier)
        )
        if found.gpu_uuid in set(earlier.run.ranks["gpu_uuid"]) - {""}:
            own, before = (rows[rows["pci_address"] == found.pci_address] for rows in (own, before))
        if crosses_nodes(found) and before["crosses"].any():
            own = own[own["crosses"]]
        if names := earlier.benchmarks_behind(found):
            own, before = (rows[rows["benchmark"].isin(names)] for rows in (own, before))
        least = LEAST_SHARE_OF_A_LOAD * before["length"].max() if names and len(before) else 0
        if found.kind == "switch":
            parts = self.run.components
            return (
                bool(len(own))
                and own["node"].nunique() > 2
                and found.component in set(parts["name"][parts["kind"] == "switch"])
            )
        return bool((own["length"] >= least).any())


def crosses_nodes(found: Finding) -> bool:
    return found.kind in ("port", "switch", "group", "path") or found.cause in ACROSS_NODES


def timeline_of(paths: Sequence[Path], limits: Limits, baseline: Run | None = None) -> list[Dated]:
    """A run that is given twice, as in its own file and a merged one, counts once. Without a
    `baseline`, one of a node or two is also held against the largest."""
    runs: dict[tuple[str, ...], tuple[Run, Path]] = {}
    for path in paths:
        for run in runs_in(load(path)):
            key = (
                str(run.attrs.get("start_time", "")),
                str(run.attrs.get("job", "")),
                *run.ranks["node"],
                *run.ranks["gpu_uuid"],
            )
            if not key[0]:
                raise InputError(
                    f"{path} does not say when it was run, so it has no place in time; leave it out"
                )
            runs.setdefault(key, (run, path))
    sizes = {key: run.ranks["node"].nunique() for key, (run, _) in runs.items()}
    largest = max(sorted(runs), key=sizes.__getitem__)

    def standard(key: tuple[str, ...]) -> Run | None:
        return baseline or (
            runs[largest][0] if sizes[key] < FEWEST_PEERS <= sizes[largest] else None
        )

    timeline = [Dated(*runs[key], limits, standard(key)) for key in sorted(runs)]
    if baseline and not any(dated.against_baseline for dated in timeline):
        raise UnlikeBaselineError
    return timeline
