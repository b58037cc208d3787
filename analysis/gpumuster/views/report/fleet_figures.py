"""Figures that set GPUs against each other. Each gives None if the run has nothing for it."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpumuster import text
from gpumuster.checks.peers import Limits
from gpumuster.file.results import Run
from gpumuster.machine.rates import of_cases
from gpumuster.verdict.result import Verdict
from gpumuster.views.report.style import COLOURS, draw_dots, jitter_of, panels

MOST_NAMED = 4
# More GPUs would not move its edges.
MOST_IN_A_BAND = 4096


def short_name(gpu: dict[str, Any]) -> str:
    return text.printable(f"{gpu['node'][:24]} {text.short_gpu_name(gpu)}".strip())


def heat_map(result: Verdict, limits: Limits) -> Figure | None:
    gpus = result.gpus.sort_values(["pci_address", "rank"])
    if gpus.empty:
        return None
    lowest = 100 / (1 + limits.fail)
    shade = (100 / (1 + gpus["excess"].clip(0, limits.fail))).mask(
        gpus["verdict"] == "fail", lowest
    )
    grid = gpus.assign(shade=shade, slot=gpus.groupby("node").cumcount()).pivot(
        index="slot", columns="node", values="shade"
    )
    rows = [*map(str, grid.index), "network, host"]
    grid.loc[len(grid)] = 100.0
    for found in reversed(result.flagged(strict=True)):
        nodes = grid.columns.isin([found.node, *found.nodes]) & (not found.gpus)
        grid.loc[len(grid) - 1, nodes] = 100 / (1 + getattr(limits, found.verdict))
    grid = grid[text.in_natural_order(grid.columns)]
    figure, (axes,) = panels(1, height=3.4)
    image = axes.imshow(
        grid, aspect="auto", cmap="OrRd_r", vmin=lowest, vmax=100, interpolation="none"
    )
    flagged = set(result.flagged_nodes(strict=True))
    marks = [
        place for place, node in enumerate(grid) if len(grid.columns) <= 48 or node in flagged
    ][:48]
    axes.set_xticks(
        marks, [text.printable(grid.columns[place][:24]) for place in marks], rotation=90
    )
    axes.set_yticks(grid.index, rows)
    axes.set(ylabel="GPU in the node", facecolor="#d5d8dc")
    axes.grid(False)
    figure.colorbar(image, label="% of the speed of GPUs of the same model")
    return figure


def distributions(run: Run, result: Verdict, limits: Limits) -> Figure | None:
    """A line for each benchmark, with each GPU at its slowest case of it."""
    rows = result.assessed[result.assessed["compared"] & result.assessed["steady"]]
    if rows.empty:
        return None
    names = (
        run.cases["benchmark"] + (" " + run.cases["dtype"]).where(run.cases["sustained"] == 1, "")
    ).to_numpy()
    rows = (
        rows.assign(name=names[rows["case"]])
        .sort_values(["verdict", "excess"])
        .drop_duplicates(["name", "rank"], keep="last")
    )
    order = [name for name in dict.fromkeys(names) if name in set(rows["name"])]
    figure, (axes,) = panels(1, height=1 + 0.62 * len(order))
    ranks = text.records(run.ranks[["node", "gpu_index", "pci_address"]])
    jitter = jitter_of(len(ranks))
    for line, name in enumerate(order):
        gpus = rows[rows["name"] == name]
        colours = gpus["verdict"].astype(str).map(COLOURS)
        speeds = 100 / (1 + gpus["excess"])
        draw_dots(axes, speeds, line + jitter[gpus["rank"]], colours, gpus["verdict"] != "pass")
        named = text.records(gpus[gpus["verdict"] >= "warn"].nlargest(3, "excess"))
        for place, gpu in enumerate(named):
            point = (100 / (1 + gpu["excess"]), line + jitter[gpu["rank"]])
            axes.annotate(
                short_name(ranks[gpu["rank"]]),
                point,
                (1.01, line + 0.28 * (place - (len(named) - 1) / 2)),
                textcoords=axes.get_yaxis_transform(),
                va="center",
                fontsize=7.5,
                color=COLOURS[gpu["verdict"]],
                arrowprops={"arrowstyle": "-", "color": "#c9ccd1", "lw": 0.6, "relpos": (0, 0.5)},
            )
    for level in ("warn", "fail"):
        axes.axvline(100 / (1 + getattr(limits, level)), color=COLOURS[level], lw=0.9, ls="--")
    axes.set_yticks(range(len(order)), [text.printable(name) for name in order])
    # The slow ones are then beside their names.
    axes.invert_xaxis()
    axes.set(
        ylim=(len(order) - 0.5, -0.5),
        xlabel="% of the speed of GPUs of the same model, in its slowest case",
    )
    return figure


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
    rows = of_cases(run, run.cases["sustained"] == 1)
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
            title=text.printable(f"{case['dtype']}, T{case['operation']}/s"),
            xlabel="seconds under load",
        )
        axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure
