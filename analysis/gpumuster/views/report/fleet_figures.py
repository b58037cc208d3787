"""Figures of GPUs over the time of a run. Each gives None if the run has nothing for it."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpumuster import text
from gpumuster.file.results import Run
from gpumuster.machine.rates import of_cases
from gpumuster.verdict.result import Verdict
from gpumuster.views.report.dots import short_name
from gpumuster.views.report.style import panels

MOST_NAMED = 4
# More GPUs would not move its edges.
MOST_IN_A_BAND = 4096


def _named(result: Verdict) -> list[dict[str, Any]]:
    """All GPUs of a small run, and the worst of a large one."""
    gpus = (
        result.gpus
        if len(result.gpus) <= MOST_NAMED
        else result.gpus[result.gpus["verdict"].isin(["warn", "fail"])]
    )
    return text.records(gpus.sort_values("excess", ascending=False).head(MOST_NAMED))


def _band(axes: Axes, times: pd.Series[float], values: pd.Series[float]) -> None:
    bins = pd.cut(times, 60, labels=False)
    middle = times.groupby(bins).mean()
    low, median, high = (values.groupby(bins).quantile(share) for share in (0.05, 0.5, 0.95))
    axes.fill_between(middle, low, high, color="#d5dbe3", lw=0, label="5 to 95% of all")
    axes.plot(middle, median, color="#5b6470", lw=1, label="median")


def evidence_over_time(run: Run, result: Verdict) -> Figure | None:
    labels = {
        "sm_clock_mhz": "SM clock, MHz",
        "temperature_c": "temperature, C",
        "power_w": "power, W",
    }
    some = run.ranks.index[:: 1 + len(run.ranks) // MOST_IN_A_BAND]
    named = [gpu["rank"] for gpu in _named(result)]
    readings = run.readings_where("rank", [*some, *named], ["rank", "time", *labels])
    labels = {column: label for column, label in labels.items() if readings[column].notna().any()}
    if not labels:
        return None
    figure, all_axes = panels(len(labels))
    for axes, (column, label) in zip(all_axes, labels.items(), strict=True):
        if len(result.gpus) > MOST_NAMED:
            usual = readings[readings["rank"].isin(some)]
            _band(axes, usual["time"], usual[column])
        for gpu in _named(result):
            own = readings[readings["rank"] == gpu["rank"]]
            axes.plot(own["time"], own[column], lw=1.2, label=short_name(gpu))
        axes.set(title=label, xlabel="seconds into the run")
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure


def compute_over_time(run: Run, result: Verdict) -> Figure | None:
    rows = of_cases(run, (run.cases["sustained"] == 1) & (run.cases["role"] == "work"))
    rows = rows[(rows["attempt"] == 1) & (rows["sample_count"] > 0)]
    if rows.empty:
        return None
    cases = text.records(run.cases)
    groups = [part for _, part in rows.groupby("case")]
    figure, all_axes = panels(len(groups))
    for axes, part in zip(all_axes, groups, strict=True):
        case = cases[part["case"].iloc[0]]

        def series(
            some: pd.DataFrame, operations: int = case["operations"]
        ) -> tuple[pd.Series[float], pd.Series[float]]:
            samples = pd.Series(run.samples_of(some))
            return samples.groupby(
                np.repeat(np.arange(len(some)), some["sample_count"])
            ).cumsum(), operations / samples / 1e12

        if len(result.gpus) > MOST_NAMED:
            _band(axes, *series(part.iloc[:: 1 + int(part["sample_count"].sum()) // 200_000]))
        for gpu in _named(result):
            axes.plot(
                *series(part[part["rank"] == gpu["rank"]]),
                lw=0.8,
                label=short_name(gpu),
                rasterized=True,
            )
        axes.set(
            title=text.printable(f"GEMM {case['dtype']}, T{case['operation']}/s"),
            xlabel="seconds under load",
        )
        axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure
