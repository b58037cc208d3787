"""Parts that are slowly getting worse, though no run has failed them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.timings import is_steady
from gpumuster.file.results import Run
from gpumuster.machine.rules import RULES
from gpumuster.verdict.compare import long_times

RULE = RULES["history"]


@dataclass(frozen=True)
class Decline:
    node: str
    gpu_uuid: str
    place: str
    message: str
    # A date and a share of the first speed for each run. Empty where it is not speed that declines.
    course: tuple[tuple[str, float], ...] = ()


def declines_in(run: Run, jobs: list[int]) -> list[Decline]:
    """`jobs` are those of the merged runs that count, oldest first."""
    order = pd.Series(range(len(jobs)), jobs)
    return [*_slowing(run, order), *_remapping(run, order), *_flapping(run, order)]


def _in_order(rows: pd.DataFrame, jobs: pd.Series[int], order: pd.Series[int]) -> pd.DataFrame:
    return rows.assign(order=jobs.map(order)).dropna(subset="order").sort_values("order")


def _slowing(run: Run, order: pd.Series[int]) -> Iterator[Decline]:
    cases = run.cases
    is_own = is_steady(cases) & cases["resource"].isin(["compute", "memory"])
    times = long_times(run, is_own, by_job=True)
    times = _in_order(times, times["job"], order)
    own = times.groupby(["gpu_uuid", "key"])["median"]
    times["speed"] = own.transform("first") / times["median"]
    times["step"] = times["median"] / own.shift() - 1
    steps = (
        times.assign(falls=times["step"] >= RULE["least_step"])
        .groupby(["gpu_uuid", "key"])
        .agg(falls=("falls", "sum"), rise=("step", "min"), speed=("speed", "last"))
    )
    worst = steps[
        (steps["falls"] >= RULE["fewest_steps"])
        & (steps["rise"] > -RULE["least_step"])
        & (steps["speed"] <= 1 - RULE["least_loss"])
    ]
    worst = worst.sort_values("speed").reset_index().drop_duplicates("gpu_uuid")
    for _, course in worst[["gpu_uuid", "key"]].merge(times).groupby("gpu_uuid", sort=False):
        (last,) = text.records((course := course.sort_values("order")).tail(1))
        (gpu,), (case,) = (
            text.records(run.ranks.loc[[last["rank"]]]),
            text.records(cases.loc[[last["case"]]]),
        )
        points = tuple(
            (text.date(run.start_times[job]), speed)
            for job, speed in zip(course["job"], course["speed"], strict=True)
        )
        message = (
            f"{text.subject(gpu)} has fallen to {last['speed']:.1%} of its speed of {points[0][0]} "
            f"in {text.title(case)}: "
            f"{', '.join(text.pace(case, time) for time in course['median'])}"
        )
        yield Decline(gpu["node"], gpu["gpu_uuid"], text.short_gpu_name(gpu), message, points)


def _counts_text(counts: pd.Series[float]) -> str:
    return ", ".join(f"{count:.0f}" for count in counts[counts.diff() != 0])


def _remapping(run: Run, order: pd.Series[int]) -> Iterator[Decline]:
    rows = run.ranks.join(run.highest_readings(["remapped_rows"]))
    rows = _in_order(rows, pd.Series(run.jobs, rows.index), order).dropna(subset="remapped_rows")
    grows = rows.groupby("gpu_uuid")["remapped_rows"].diff() > 0
    keeps_on = grows.groupby(rows["gpu_uuid"]).transform("sum") >= RULE["fewest_steps"]
    for _, own in rows[keeps_on].groupby("gpu_uuid"):
        (gpu,) = text.records(own.tail(1))
        counts = _counts_text(own["remapped_rows"])
        message = f"{text.subject(gpu)} keeps remapping memory rows: {counts} so far"
        yield Decline(gpu["node"], gpu["gpu_uuid"], text.short_gpu_name(gpu), message)


def _flapping(run: Run, order: pd.Series[int]) -> Iterator[Decline]:
    """A reboot takes a link down once or twice, so it must have gone down more often than that."""
    read = run.sources[(run.sources["source"] == "port-errors") & run.sources["time"].notna()]
    if "run" not in read:
        return
    counts = run.observations[run.observations["cause"] == "link-downs"]
    key = ["run", "component"]
    # A count of 0 has no observation.
    rows = read[key].merge(counts[[*key, "value"]], how="left").fillna({"value": 0})
    rows = _in_order(rows, rows["run"], order).join(run.components, on="component")
    starts = pd.to_datetime(np.array(run.start_times)[rows["run"]], utc=True)
    dates = pd.Series(starts.to_julian_date(), rows.index)
    port = [rows["node"], rows["name"]]
    days = dates.groupby(port).diff().clip(1, RULE["link_downs_days"])
    grows = rows["value"].groupby(port).diff() >= RULE["link_downs_a_day"] * days
    grows &= rows["used_for"] == "jobs"
    for _, own in rows[grows.groupby(port).transform("any").astype(bool)].groupby(["node", "name"]):
        (last,) = text.records(own.tail(1))
        message = (
            f"{last['node']} {last['name']} goes down between runs: its link has failed "
            f"{_counts_text(own['value'])} times so far"
        )
        yield Decline(last["node"], "", last["name"], message)
