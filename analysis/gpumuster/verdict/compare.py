"""What got slower or faster between two runs, GPU by GPU."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.conditions import Conditions, resource_behind
from gpumuster.checks.network.changes import slower_parts
from gpumuster.checks.network.flows import Fabric
from gpumuster.checks.network.partners import LINK_KEY, best_links, link_text
from gpumuster.checks.outliers import FEWEST_PEERS, outside_interval
from gpumuster.checks.peers import NOISY_LIMITS, PEERS, Limits, limits_for, reference_of
from gpumuster.checks.timings import case_keys, is_steady, least_delays, own_times
from gpumuster.file.results import InputError, Run
from gpumuster.file.schema import CASE_KEY, FAULTS
from gpumuster.machine.rules import RULES
from gpumuster.verdict.findings import Finding
from gpumuster.verdict.inventory import card_changes, condition_changes
from gpumuster.verdict.link_changes import changes_between_gpus
from gpumuster.verdict.waived_changes import NO_RESOURCE, excuses_in

SMALLEST_FLEET_SHIFT = 0.01
# On a host with other tenants, such copies differ by a tenth from one run to the next.
SMALLEST_CHANGE_IN_A_HOST_COPY = 0.15


@dataclass(frozen=True)
class Difference:
    """`change`, `low` and `high` are shares of the time before. A fleet's has no `gpu_uuid`."""

    regression: bool
    message: str
    gpu_uuid: str = ""
    case: str = ""
    change: float = math.nan
    low: float = math.nan
    high: float = math.nan


@dataclass
class Comparison:
    paired_gpus: int
    differences: list[Difference] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    # Where no GPU is in both runs, those that were held against the earlier GPUs of their model.
    compared_gpus: int = 0
    left_out: list[str] = field(default_factory=list)

    @property
    def regressed(self) -> bool:
        return any(difference.regression for difference in self.differences)


def _is_turnaround(cases: pd.DataFrame) -> pd.Series[bool]:
    """Whether it is the host's time for a steady kernel. One that fits in a time slice keeps its
    `device` time on a GPU that is busy with another process, and only this shows the wait."""
    configuration = [cases[name] for name in CASE_KEY if name != "metric"]
    has_steady_metric = is_steady(cases).groupby(configuration).transform("any")
    return has_steady_metric & (cases["metric"] == "total") & (cases["role"] == "latency")


def long_times(
    run: Run,
    chosen: pd.Series[bool],
    shortest: float = PEERS["shortest_steady_seconds"],
    by_job: bool = False,
) -> pd.DataFrame:
    """A GPU's own times in those cases, the better of two attempts, by `gpu_uuid` and `key`."""
    rows = own_times(run)
    rows = rows[chosen.to_numpy()[rows["case"]] & (rows["median"] >= shortest)]
    better = (rows["retest"] / rows["median"]).clip(upper=1).fillna(1)
    keys = np.array(case_keys(run.cases, across_libraries=True), dtype=object)
    return (
        rows.assign(
            gpu_uuid=run.ranks["gpu_uuid"].to_numpy()[rows["rank"]],
            model=run.ranks["gpu_model"].to_numpy()[rows["rank"]],
            key=keys[rows["case"]],
            job=run.jobs[rows["rank"]],
            median=rows["median"] * better,
            low=rows["median_low"].fillna(rows["median"]) * better,
            high=rows["median_high"].fillna(rows["median"]) * better,
        )
        .sort_values("median")
        .drop_duplicates(["gpu_uuid", "key", *["job"] * by_job])[
            [
                "gpu_uuid",
                "model",
                "key",
                "job",
                "rank",
                "case",
                "median",
                "low",
                "high",
                "sample_count",
            ]
        ]
    )


def paired_times(before: pd.DataFrame, after: pd.DataFrame, by: str = "gpu_uuid") -> pd.DataFrame:
    pairs = after.merge(before, on=[by, "key"], suffixes=("", "_before"))
    return pairs.assign(
        change=pairs["median"] / pairs["median_before"] - 1,
        low=pairs["low"] / pairs["high_before"] - 1,
        high=pairs["high"] / pairs["low_before"] - 1,
    )


def _paired_by_model(
    before: pd.DataFrame, after: pd.DataFrame, cases: pd.DataFrame
) -> pd.DataFrame:
    """Each later GPU beside the healthy time of its model, with the `least` change that is more
    than one card's or host's difference from another."""
    resources = dict(zip(case_keys(cases, across_libraries=True), cases["resource"], strict=True))
    rows = []
    for (model, key), like in before[before["key"].isin(resources)].groupby(["model", "key"]):
        reference = reference_of(
            like["median"].to_numpy(), limits_for(resources[str(key)], Limits())
        )
        rows.append((model, key, math.exp(reference.centre), reference.limits.fail))
    usual = pd.DataFrame(rows, columns=["model", "key", "median", "least"])
    return paired_times(usual.assign(low=usual["median"], high=usual["median"]), after, "model")


def compare(before: Run, after: Run, limit: float, waived: Iterable[Finding] = ()) -> Comparison:
    """A GPU has changed where its whole interval lies beyond `limit`, a share of its time. `waived`
    are findings of the later run."""
    excuses = excuses_in(after, waived)
    old, new = (
        long_times(run, is_steady(run.cases) | _is_turnaround(run.cases)) for run in (before, after)
    )
    pairs = paired_times(old, new)
    paired = pairs["gpu_uuid"].nunique()
    if pairs.empty:
        pairs = _paired_by_model(old, new, after.cases)
    links = _link_changes(before, after)
    fabrics = Fabric(before), Fabric(after)
    if (parts := slower_parts(*fabrics)) is not None:
        links = (links or []) + [
            Difference(True, message, case="network bandwidth", change=change)
            for message, change in parts.items()
        ]
    between_gpus = _changes_between_gpus(before, after)
    comparison = Comparison(
        paired,
        [
            *(
                _excused(fault, excuses.get((fault.gpu_uuid, NO_RESOURCE), ""))
                for fault in _new_faults(before, after)
            ),
            *_latency_changes(before, after),
            *(links or []),
            *(between_gpus or []),
        ],
        condition_changes(before, after)
        + card_changes(before, after)
        + _unlike_benchmarks(old, new),
        pairs["gpu_uuid"].nunique(),
    )
    if pairs.empty and between_gpus is not None:
        gpus = set(after.ranks["gpu_uuid"]) - {""}
        comparison.paired_gpus = paired = len(gpus & set(before.ranks["gpu_uuid"]))
        comparison.compared_gpus = len(gpus)
    elif pairs.empty and links is None and not comparison.regressed:
        raise InputError(
            "the runs have no sustained work on one GPU model in common; compare "
            "runs of the same model and suite, made without --share-gpu"
        )
    on_mpi = (after.cases["role"] == "team") & (after.cases["scope"] == "")
    if on_mpi.any() and len(after.ranks) > 1:
        comparison.left_out.append("the times of all ranks together, such as allreduce")
    if between_gpus is None and any((run.outcomes["team"] >= 0).any() for run in (before, after)):
        comparison.left_out.append("the work between GPUs, since the runs have none alike")
    if links is None and any(len(best_links(run)) for run in (before, after)):
        comparison.left_out.append("links, since no node has the same ones in both runs")
    if parts is None and any((fabric.ends["kind"] == "port").any() for fabric in fabrics):
        comparison.left_out.append("ports, since none was driven in both runs")
    if not paired:
        comparison.left_out.append("latencies, since no GPU is in both runs")
    host_copy = pairs["case"].isin(np.flatnonzero(after.cases["resource"] == "host-link"))
    on_one_host = np.where(host_copy, SMALLEST_CHANGE_IN_A_HOST_COPY, 0)
    pairs["least"] = np.maximum(limit, pairs.get("least", on_one_host))
    pairs["shift"] = 0.0
    cases = text.records(after.cases)
    turnaround = pairs["case"].isin(np.flatnonzero(_is_turnaround(after.cases)))
    for _, fleet in pairs[~turnaround].groupby(["case", "model"]):
        # A fleet's median is steadier than one host's copies, but only on the same hosts.
        own_limit = limit if paired else fleet["least"].iloc[0]
        shift = _fleet_shift(fleet, cases[fleet["case"].iloc[0]], own_limit)
        if shift and (paired or abs(shift.change) >= own_limit):
            comparison.differences.append(shift)
            pairs.loc[fleet.index, "shift"] = shift.change if abs(shift.change) >= own_limit else 0

    least = pairs["least"]
    # Of a turnaround only the median has to double: some samples find the time slice still open.
    matters = ~turnaround | (pairs["change"] >= NOISY_LIMITS.warn)
    # What the whole fleet did is said once, and not again for each of its GPUs.
    slower = np.minimum(pairs["low"], (1 + pairs["low"]) / (1 + pairs["shift"]) - 1) >= least
    faster = np.maximum(pairs["high"], (1 + pairs["high"]) / (1 + pairs["shift"]) - 1) <= -least
    conditions, resources = Conditions(after), resource_behind(after.cases)
    for rows, regression in ((pairs[slower & matters], True), (pairs[faster & matters], False)):
        loads = zip(rows["gpu_uuid"], (resources[case] for case in rows["case"]), strict=True)
        rows = rows.assign(excuse=[excuses.get(load, "") * regression for load in loads])
        own = ["gpu_uuid", "excuse"]
        rows = rows.assign(cases=rows.groupby(own)["key"].transform("size"))
        for row in text.records(
            rows.sort_values("change", ascending=not regression).drop_duplicates(own)
        ):
            why = conditions.explain(row["rank"], resources[row["case"]])[1] if regression else ""
            found = _gpu_difference(
                row, cases[row["case"]], str(conditions.parts[row["rank"]]), why
            )
            comparison.differences.append(_excused(found, row["excuse"]))
    comparison.differences.sort(key=lambda difference: not difference.regression)
    return comparison


def _excused(change: Difference, excuse: str) -> Difference:
    if not excuse:
        return change
    return replace(change, regression=False, message=f"{change.message} ({excuse})")


def _unlike_benchmarks(before: pd.DataFrame, after: pd.DataFrame) -> list[str]:
    def benchmarks(keys: set[str]) -> set[str]:
        return {key.partition("|")[0] for key in keys}

    old, new = set(before["key"]), set(after["key"])
    return [
        f"{name} ran with other settings, and was not compared; use the same suite and options"
        for name in sorted((benchmarks(old) & benchmarks(new)) - benchmarks(old & new))
    ]


def _change_text(change: float, low: float, high: float) -> str:
    return (
        f"at {text.speed_share(change)} of its earlier speed "
        f"(between {text.speed_share(high)} and {text.speed_share(low)})"
    )


def _fleet_shift(fleet: pd.DataFrame, case: dict[str, Any], limit: float) -> Difference | None:
    changes = np.sort(fleet["change"].to_numpy())
    outside = int(outside_interval(len(changes)))
    change, low, high = float(np.median(changes)), changes[outside], changes[-1 - outside]
    if len(fleet) < FEWEST_PEERS or not (
        low >= SMALLEST_FLEET_SHIFT or high <= -SMALLEST_FLEET_SHIFT
    ):
        return None
    title = text.title(case)
    message = (
        f"the whole fleet of {len(fleet)} {fleet['model'].iloc[0]} "
        f"runs {_change_text(change, low, high)} in {title}"
    )
    return Difference(change >= limit, message, "", title, change, low, high)


def _gpu_difference(row: dict[str, Any], case: dict[str, Any], gpu: str, why: str) -> Difference:
    """`why` is empty for a GPU that got faster."""
    title = text.title(case)
    message = f"{gpu} runs {_change_text(row['change'], row['low'], row['high'])} in {title}"
    message += f": {text.pace(case, row['median'])}, from {text.pace(case, row['median_before'])}"
    if row["cases"] > 1:
        message += f", the most of {row['cases']} cases"
    if why:
        message += f"; {why}"
    return Difference(
        bool(why), message, row["gpu_uuid"], title, row["change"], row["low"], row["high"]
    )


def _latency_changes(before: Run, after: Run) -> list[Difference]:
    """For each benchmark whose latency has doubled somewhere. They are too noisy to fail."""
    old, new = (
        long_times(run, (run.cases["role"] == "latency") & ~_is_turnaround(run.cases), 0)
        for run in (before, after)
    )
    pairs = paired_times(old, new)
    delayed = pairs["median"] - pairs["median_before"] >= least_delays(after, pairs)
    pairs = pairs[delayed & (pairs["low"] >= NOISY_LIMITS.warn)].sort_values("change")
    titles = text.titles(after.cases)
    differences = []
    for _, slower in pairs.groupby(after.cases["benchmark"].to_numpy()[pairs["case"]]):
        (row,) = text.records(slower.tail(1))
        title = titles[row["case"]]
        message = (
            f"the latency of {title} grew on {text.plural(slower['gpu_uuid'].nunique(), 'GPU')}, "
            f"most on {text.subject(text.records(after.ranks.loc[[row['rank']]])[0])}: "
            f"{text.seconds(row['median_before'])} to {text.seconds(row['median'])}"
        )
        differences.append(
            Difference(
                False, message, row["gpu_uuid"], title, row["change"], row["low"], row["high"]
            )
        )
    return differences


def _link_changes(before: Run, after: Run) -> list[Difference] | None:
    """Each component's best round in both runs. None if they have no link in common."""
    old, new = (
        best_links(run).join(run.components[["node", "name"]], on="component")
        for run in (before, after)
    )
    pairs = new.merge(old, on=[*LINK_KEY, "node", "name"], suffixes=("", "_before"))
    if pairs.empty:
        return None
    pairs["change"] = pairs["best"] / pairs["best_before"] - 1
    differences = []
    for _, like in pairs.groupby(LINK_KEY):
        (link,) = text.records(like.head(1))
        rule = RULES["resources"][link["resource"]]
        least = rule["warn"] if link["bytes"] else NOISY_LIMITS.warn
        slower = like[np.fmin(like["low"], like["best"]) / like["best_before"] - 1 >= least]
        changes = dict(zip(slower["name"], slower["change"], strict=True))
        if len(slower) == len(like) > 1:
            changes = {f"all {len(like)} {link['kind']}s": slower["change"].median()}
        differences += [
            Difference(
                bool(link["bytes"]),
                f"the {link_text(link)} test of {who} runs at "
                f"{text.speed_share(change)} of its earlier speed, in its best round",
                case=link_text(link),
                change=change,
            )
            for who, change in changes.items()
        ]
    return differences


def _changes_between_gpus(before: Run, after: Run) -> list[Difference] | None:
    symptoms = changes_between_gpus(before, after)
    if symptoms is None:
        return None
    return [
        Difference(
            True,
            f"{symptom.part} {symptom.sentence}",
            symptom.part.name if symptom.part.kind == "gpu" else "",
            symptom.case,
            symptom.excess,
        )
        for symptom in symptoms
    ]


def _new_faults(before: Run, after: Run) -> list[Difference]:
    def broken(run: Run) -> dict[object, Difference]:
        # A rank without a GPU stands for its node, since its number changes from job to job.
        found: dict[object, Difference] = {
            rank["gpu_uuid"] or (rank["node"], rank["status"]): Difference(
                True,
                f"{text.subject(rank)} is now {rank['status']}: {rank['message']}",
                rank["gpu_uuid"],
            )
            for rank in text.records(run.ranks[run.ranks["status"].isin(FAULTS)])
        }
        for node in text.records(run.nodes[run.nodes["status"].isin(FAULTS)]):
            found[node["node"]] = Difference(
                True, f"{node['node']} is now {node['status']}: {node['message']}"
            )
        return found

    known = broken(before)
    return [difference for name, difference in broken(after).items() if name not in known]
