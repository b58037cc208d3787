"""What got slower or faster between two runs, GPU by GPU."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.causes import Evidence, cause_text, crosses_the_bus
from gpumuster.inventory import card_changes, condition_changes
from gpumuster.outliers import FEWEST_PEERS, NOISY_LIMITS, SHORTEST_STEADY_SECONDS, outside_interval
from gpumuster.results import InputError, Run
from gpumuster.schema import CASE_KEY, FAULTS
from gpumuster.timings import is_host_copy, is_steady, own_times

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

    @property
    def regressed(self) -> bool:
        return any(difference.regression for difference in self.differences)


def _is_turnaround(cases: pd.DataFrame) -> pd.Series[bool]:
    """Whether it is the host's time for a steady kernel. One that fits in a time slice keeps its
    `device` time on a GPU that is busy with another process, and only this shows the wait."""
    configuration = [cases[name] for name in CASE_KEY if name != "metric"]
    has_steady_metric = is_steady(cases).groupby(configuration).transform("any")
    return has_steady_metric & (cases["metric"] == "total") & (cases["role"] == "latency")


def long_times(run: Run, chosen: pd.Series[bool]) -> pd.DataFrame:
    """A GPU's own times in those cases, the better of two attempts, by `gpu_uuid` and `key`."""
    rows = own_times(run)
    rows = rows[chosen.to_numpy()[rows["case"]] & (rows["median"] >= SHORTEST_STEADY_SECONDS)]
    better = (rows["retest"] / rows["median"]).clip(upper=1).fillna(1)
    keys = np.array(
        ["|".join(map(str, case)) for case in run.cases[CASE_KEY].itertuples(index=False)],
        dtype=object,
    )
    return (
        rows.assign(
            gpu_uuid=run.ranks["gpu_uuid"].to_numpy()[rows["rank"]],
            key=keys[rows["case"]],
            median=rows["median"] * better,
            low=rows["median_low"].fillna(rows["median"]) * better,
            high=rows["median_high"].fillna(rows["median"]) * better,
        )
        .sort_values("median")
        .drop_duplicates(["gpu_uuid", "key"])[
            ["gpu_uuid", "key", "rank", "case", "median", "low", "high"]
        ]
    )


def paired_times(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    pairs = after.merge(before, on=["gpu_uuid", "key"], suffixes=("", "_before"))
    return pairs.assign(
        change=pairs["median"] / pairs["median_before"] - 1,
        low=pairs["low"] / pairs["high_before"] - 1,
        high=pairs["high"] / pairs["low_before"] - 1,
    )


def compare(before: Run, after: Run, limit: float) -> Comparison:
    """A GPU has changed where its whole interval lies beyond `limit`, a share of its time."""
    times = [
        long_times(run, is_steady(run.cases) | _is_turnaround(run.cases)) for run in (before, after)
    ]
    pairs = paired_times(*times)
    cards = card_changes(before, after)
    comparison = Comparison(
        pairs["gpu_uuid"].nunique(),
        _new_faults(before, after),
        condition_changes(before, after) + cards + _unlike_benchmarks(*times),
    )
    if pairs.empty and not comparison.differences and not cards:
        raise InputError(
            "the runs have no sustained GPU work in common; compare "
            "runs of the same GPUs and suite, made without --share-gpu"
        )
    pairs["model"] = after.ranks["gpu_model"].to_numpy()[pairs["rank"]]
    pairs["shift"] = 0.0
    cases = text.records(after.cases)
    turnaround = pairs["case"].isin(np.flatnonzero(_is_turnaround(after.cases)))
    for _, fleet in pairs[~turnaround].groupby(["case", "model"]):
        if shift := _fleet_shift(fleet, cases[fleet["case"].iloc[0]], limit):
            comparison.differences.append(shift)
            pairs.loc[fleet.index, "shift"] = shift.change if abs(shift.change) >= limit else 0

    host_copy = pairs["case"].isin(np.flatnonzero(is_host_copy(after.cases)))
    least = np.maximum(limit, np.where(host_copy, SMALLEST_CHANGE_IN_A_HOST_COPY, 0))
    # Of a turnaround only the median has to double: some samples find the time slice still open.
    matters = ~turnaround | (pairs["change"] >= NOISY_LIMITS.warn)
    # What the whole fleet did is said once, and not again for each of its GPUs.
    slower = np.minimum(pairs["low"], (1 + pairs["low"]) / (1 + pairs["shift"]) - 1) >= least
    faster = np.maximum(pairs["high"], (1 + pairs["high"]) / (1 + pairs["shift"]) - 1) <= -least
    evidence = Evidence(after)
    for rows, regression in ((pairs[slower & matters], True), (pairs[faster & matters], False)):
        rows = rows.assign(cases=rows.groupby("gpu_uuid")["key"].transform("size"))
        for row in text.records(
            rows.sort_values("change", ascending=not regression).drop_duplicates("gpu_uuid")
        ):
            comparison.differences.append(
                _gpu_difference(row, cases[row["case"]], evidence, regression)
            )
    comparison.differences.sort(key=lambda difference: not difference.regression)
    return comparison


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
        f"{abs(change):.1%} {'slower' if change > 0 else 'faster'} "
        f"(interval {low:+.1%} to {high:+.1%} in time)"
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
        f"is {_change_text(change, low, high)} in {title}"
    )
    return Difference(change >= limit, message, "", title, change, low, high)


def _gpu_difference(
    row: dict[str, Any], case: dict[str, Any], evidence: Evidence, regression: bool
) -> Difference:
    title = text.title(case)
    message = (
        f"{text.subject(evidence.gpus[row['rank']])} is "
        f"{_change_text(row['change'], row['low'], row['high'])} in {title}"
    )
    if row["cases"] > 1:
        message += f", the most of {row['cases']} cases"
    if regression:
        message += f"; {cause_text(evidence.causes(row['rank'], crosses_the_bus(case)))}"
    return Difference(
        regression, message, row["gpu_uuid"], title, row["change"], row["low"], row["high"]
    )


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
