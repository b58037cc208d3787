"""The pages of `compare` and `history`."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd
from matplotlib.dates import ConciseDateFormatter, date2num
from matplotlib.figure import Figure

from gpumuster import text
from gpumuster.checks.outcomes import Part
from gpumuster.checks.timings import is_steady
from gpumuster.file.results import Run
from gpumuster.verdict.compare import Comparison, long_times, paired_times
from gpumuster.verdict.history import Event, History, history_tally
from gpumuster.verdict.timeline import Timeline
from gpumuster.views import printing
from gpumuster.views.report.destination import Destination
from gpumuster.views.report.dots import draw_speed_lines
from gpumuster.views.report.style import COLOURS, panels
from gpumuster.views.report.writing import write_page

MOST_ROWS = 2000
MOST_NODES = 40
MOST_LINES = 8


def write_comparison(
    runs: Sequence[Run],
    comparison: Comparison,
    trend: list[list[str]],
    notes: list[str],
    destination: Destination,
) -> None:
    dates = [text.date(run.attrs.get("start_time", "")) for run in runs]
    write_page(
        destination,
        "comparison.html",
        lambda: [
            ("changes", "Each GPU beside its earlier self", _changes(runs[0], runs[-1], comparison))
        ],
        title=printing.comparison_lines(comparison)[-1],
        description=f"the run of {dates[-1]} against that of {dates[0]}",
        comparison=comparison,
        trend=trend[: MOST_ROWS + 1],
        notes=notes,
    )


def _changes(before: Run, after: Run, comparison: Comparison) -> Figure | None:
    """A line for each benchmark, with each GPU at its case that moved most."""
    earlier, later = (long_times(run, is_steady(run.cases)) for run in (before, after))
    pairs = paired_times(earlier, later)
    if pairs.empty:
        return None
    pairs = pairs.assign(
        name=after.cases["benchmark"].to_numpy()[pairs["case"]], speed=100 / (1 + pairs["change"])
    )
    pairs = pairs.sort_values("change", key=abs).drop_duplicates(["name", "gpu_uuid"], keep="last")
    regressed = {
        (each.gpu_uuid, each.case.partition(" ")[0])
        for each in comparison.differences
        if each.regression
    }
    pairs["is_odd"] = pd.MultiIndex.from_frame(pairs[["gpu_uuid", "name"]]).isin(regressed)
    names = [name for name in after.cases["benchmark"].unique() if name in set(pairs["name"])]
    figure, (axes,) = panels(1, height=1 + 0.55 * len(names))
    pairs["level"] = np.where(pairs["is_odd"], "fail", "pass")
    draw_speed_lines(axes, {name: pairs[pairs["name"] == name] for name in names}, after.ranks)
    axes.set_xlabel("% of its earlier speed")
    return figure


def level_of(event: Event) -> str:
    return {"repaired": "pass", "warned": "warn", "still warning": "warn"}.get(event.event, "fail")


def write_history(timeline: Timeline, history: History, destination: Destination) -> None:
    write_page(
        destination,
        "history.html",
        lambda: [
            ("timeline", "Nodes that have had a finding", _timeline(timeline, history)),
            ("declines", "GPUs that are slowing down", _declines(history)),
        ],
        title=history_tally(history),
        description="history",
        history=history,
        level_of=level_of,
        most=MOST_ROWS,
    )


def _day(date: str) -> float:
    return float(date2num(datetime.fromisoformat(date)))  # type: ignore[no-untyped-call]


def _dated_panel(height: float) -> Figure:
    figure, (axes,) = panels(1, height=height)
    axes.xaxis_date()
    axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    return figure


def _timeline(timeline: Timeline, history: History) -> Figure | None:
    nodes = [
        node
        for node in dict.fromkeys(
            event.node for event in [*history.unresolved, *reversed(history.events)]
        )
        if node
    ]
    if not (nodes := text.in_natural_order(nodes[:MOST_NODES])):
        return None
    points = []
    for own in (step.round for step in timeline.steps):
        levels = dict.fromkeys(own.run.ranks["node"], "pass")
        levels |= dict.fromkeys(own.result.flagged_nodes(strict=True), "warn")
        levels |= dict.fromkeys(own.result.flagged_nodes(), "fail")
        points += [
            (levels[node], _day(text.date(own.start_of(Part.of_node(node)))), line)
            for line, node in enumerate(nodes)
            if node in levels
        ]
    figure = _dated_panel(1.3 + 0.24 * len(nodes))
    (axes,) = figure.axes
    for level, marker in (("pass", "o"), ("warn", "^"), ("fail", "X")):
        if marked := [point[1:] for point in points if point[0] == level]:
            days, lines = zip(*marked, strict=True)
            axes.scatter(days, lines, s=50, color=COLOURS[level], marker=marker, label=level)
    axes.set_yticks(range(len(nodes)), [text.printable(node[:24]) for node in nodes])
    axes.set(ylim=(len(nodes) - 0.5, -0.5))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _declines(history: History) -> Figure | None:
    if not (declines := [decline for decline in history.declining if decline.course][:MOST_LINES]):
        return None
    figure = _dated_panel(3.2)
    (axes,) = figure.axes
    for decline in declines:
        days, speeds = (
            [_day(date) for date, _ in decline.course],
            [100 * speed for _, speed in decline.course],
        )
        axes.plot(days, speeds, ".-", label=text.printable(f"{decline.node[:24]} {decline.place}"))
    axes.set(ylabel="% of its first speed")
    figure.legend(loc="outside lower center", ncols=4)
    return figure
