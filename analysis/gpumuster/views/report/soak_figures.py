"""A soak over time."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpumuster import text
from gpumuster.checks.cycles import WORDS, Cycles
from gpumuster.file.results import Run
from gpumuster.views.report.style import COLOURS, panels

MOST_NAMED = 4
# Of its usual speed. A rank that falls below gets a line of its own.
NAMED_BELOW = 90


def speed_by_cycle(run: Run) -> Figure | None:
    """For each benchmark, every rank's speed against its own usual one."""
    cycles = Cycles(run)
    if not cycles or cycles.times.empty:
        return None
    times = cycles.times
    of_case, names = pd.factorize(run.cases["benchmark"])
    # A rank has many cases and partners in a benchmark, and a fault may show in only one.
    keys = [of_case[times["case"]], times["cycle"], times["rank"]]
    speeds = 100 / (1 + times["excess"].groupby(keys, sort=False).max())
    starts = cycles.starts - cycles.starts.groupby("job").transform("min")
    starts = starts.groupby("cycle").median()
    unit, seconds = ("hours", 3600) if starts.max() > 7200 else ("minutes", 60)
    groups = list(speeds.groupby(level=0, sort=False))
    figure, all_axes = panels(len(groups))
    for axes, (number, own) in zip(all_axes, groups, strict=True):
        table = own.droplevel(0).unstack("rank").sort_index()
        name = str(names[np.asarray(number)])
        _draw(axes, run, table.set_axis(starts[table.index] / seconds))
        axes.set(title=text.printable(WORDS.get(name, name)), xlabel=f"{unit} into the soak")
    for axes in all_axes[::3]:
        axes.set_ylabel("% of its own usual speed")
    return figure


def _draw(axes: Axes, run: Run, speeds: pd.DataFrame) -> None:
    """`speeds` has a row for each cycle, and a column for each rank."""
    colour, lowest = COLOURS["pass"], speeds.min()
    named = lowest[lowest < NAMED_BELOW].nsmallest(MOST_NAMED).index
    if len(others := speeds.drop(columns=named).dropna(axis=0, how="all")):
        label = "median and range" + " of the others" * bool(len(named))
        edges = others.min(axis=1), others.max(axis=1)
        axes.fill_between(others.index, *edges, color=colour, alpha=0.25, lw=0)
        axes.plot(others.median(axis=1), ".-", color=colour, ms=3, lw=1, label=label)
    for number, rank in enumerate(text.records(run.ranks.loc[named])):
        name = text.printable(f"{rank['node'][:24]} {text.short_gpu_name(rank)}")
        # A label that starts with an underscore would be left out.
        axes.plot(speeds[rank["rank"]], ".-", color=f"C{number + 1}", ms=3, lw=1, label=f" {name}")
    axes.set_ylim(0, max(110.0, min(1.05 * speeds.max().max(), 250)))
    axes.legend(loc="lower left", fontsize=8)
