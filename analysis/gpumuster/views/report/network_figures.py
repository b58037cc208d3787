"""The network as a map: every port, and every switch's uplinks."""

from __future__ import annotations

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpumuster import text
from gpumuster.checks.network.flows import Fabric
from gpumuster.checks.network.switches import uplinks
from gpumuster.file.results import Run
from gpumuster.verdict.result import Verdict
from gpumuster.views.report.style import panels

MOST_LABELS = 48
MOST_WITH_FIGURES = 24


def _judged_shares(switches: pd.DataFrame, result: Verdict) -> pd.Series[float]:
    """A healthy switch too carries little to a slow partner, so only a named one shows its rate."""
    passed = (each for each in result.checks if each.outcome == "pass")
    healthy = {part.name for each in passed for part in each.parts if part.kind == "switch"}
    slow = {each.component for each in (*result.findings, *result.waived) if each.kind == "switch"}
    of_best = switches["share"] / switches.groupby("rail")["share"].transform("max")
    return of_best.where(switches["switch"].isin(slow)).mask(switches["switch"].isin(healthy), 1.0)


def rail_map(run: Run, result: Verdict) -> Figure | None:
    """Grey where nothing was measured or judged."""
    fabric = Fabric(run)
    ends = fabric.ends[fabric.ends["healthy"] > 0]
    if ends.empty:
        return None
    ports = ends.assign(share=ends["best"] / ends["healthy"], label=ends["best"] * 8e-9)
    maps = [("Each port's best rate, in Gb/s", "% of its rail's rate", ports, "node")]
    levels = [uplinks(fabric, level) for level in reversed(range(fabric.switches.shape[1]))]
    if loaded := [level for level in levels if len(level)]:
        switches = pd.concat(loaded, ignore_index=True).assign(
            label=lambda rows: rows["carried"] * 8e-9
        )
        switches["share"] = _judged_shares(switches, result)
        title = "Each switch's uplinks with all its nodes sending, in Gb/s"
        maps.append((title, "% of the best on its rail", switches, "switch"))
    figure, all_axes = panels(len(maps), 1, 1.9 + 0.25 * ends["rail"].nunique())
    for axes, (title, scale, rows, column) in zip(all_axes, maps, strict=True):
        _draw(axes, rows.assign(rail=rows["rail"].replace("", "MPI")), column)
        axes.set_title(title)
        figure.colorbar(axes.images[0], label=scale)
    return figure


def _draw(axes: Axes, rows: pd.DataFrame, column: str) -> None:
    rows = rows.sort_values("share").drop_duplicates(["rail", column])
    rails, names = (text.in_natural_order(set(rows[key])) for key in ("rail", column))
    shares, labels = (
        rows.pivot(index="rail", columns=column, values=values).loc[rails, names].to_numpy(float)
        for values in ("share", "label")
    )
    axes.imshow(100 * shares, aspect="auto", cmap="OrRd_r", vmin=25, vmax=100, interpolation="none")
    marks = list(range(len(names)))
    if len(names) > MOST_LABELS:
        low = rows[rows["share"] < 0.85 * rows["share"].median()][column].unique()
        marks = sorted(names.index(name) for name in low[:MOST_LABELS])
    axes.set_xticks(marks, [text.printable(names[mark][:24]) for mark in marks], rotation=90)
    axes.set_yticks(range(len(rails)), [text.printable(rail[:24]) for rail in rails])
    axes.set(facecolor="#d5d8dc", xlabel=f"{len(names)} in all, by name")
    axes.grid(False)
    for row in range(len(rails) if len(names) <= MOST_WITH_FIGURES else 0):
        for place, (share, label) in enumerate(zip(shares[row], labels[row], strict=True)):
            if label >= 0:
                colour = "white" if share < 0.5 else "black"
                axes.text(place, row, text.figure(label), ha="center", va="center", color=colour)
