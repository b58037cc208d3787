"""Figures with a dot for each GPU, in which those that stand out carry their names."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from gpumuster import text
from gpumuster.views.report.style import COLOURS, INK, shortened

MOST_NAMED = 100
# How far from the middle of its line a named dot may lie.
LANES = (0, -0.28, 0.28)
# As a share of the axis.
LETTER_WIDTH = 0.0065
CROWD = 200
# The area of a dot, in square points.
LARGE = 22
# The levels that are drawn last, and large.
STANDING_OUT = ["waived", "warn", "fail"]


def short_name(gpu: dict[str, Any]) -> str:
    return f"{shortened(gpu['node'])} {text.printable(text.short_gpu_name(gpu))}".strip()


def draw_dots(
    axes: Axes,
    places: tuple[ArrayLike, ArrayLike],
    levels: pd.Series[str],
    is_large: pd.Series[bool],
    is_hollow: pd.Series[bool] | None = None,
) -> None:
    """In the colours of their `levels`. In a crowd, the others are small."""
    x, y = map(np.asarray, places)
    hollow = np.zeros(len(x), bool) if is_hollow is None else is_hollow.to_numpy()
    large = (is_large | levels.isin(STANDING_OUT) | hollow).to_numpy()
    small = max(3, LARGE * (CROWD / max(len(x), CROWD)) ** 0.8)
    for level in ("pass", *STANDING_OUT):
        colour, has_level = COLOURS[level], (levels == level).to_numpy()
        for own, size, face in (
            (~large, small, colour),
            (large & ~hollow, LARGE, colour),
            (hollow, LARGE, "white"),
        ):
            if (own := own & has_level).any():
                axes.scatter(
                    x[own],
                    y[own],
                    size,
                    facecolors=face,
                    edgecolors=colour,
                    linewidths=float(face != colour),
                    alpha=0.8,
                    rasterized=bool(own.sum() > CROWD),
                    gid=level,
                    zorder=3,
                )


def draw_speed_lines(
    axes: Axes, lines: dict[str, pd.DataFrame], ranks: pd.DataFrame, lowest: float = 100
) -> None:
    """Each line's GPUs have a `rank`, a `speed`, a `level`, whether each `is_odd`, and perhaps
    whether it `is_hollow`. The axis reaches down to `lowest` at least."""
    speeds = pd.concat(gpus["speed"] for gpus in lines.values())
    odd = pd.concat(gpus["speed"][gpus["is_odd"]] for gpus in lines.values())
    low, high = min(lowest, speeds.min(), 99), max(speeds.max(), 101)
    # With room for the slowest's name.
    low = min(low, odd.min() - 0.25 * (high - odd.min())) if len(odd) else low
    low, high = low - 0.03 * (high - low), high + 0.03 * (high - low)
    for line, gpus in enumerate(lines.values()):
        heights = pd.Series(
            line + np.random.default_rng(0).uniform(-0.3, 0.3, len(gpus)), gpus.index
        )
        named = _name_slowest(axes, line, gpus, ranks, high - low)
        heights.update(pd.Series(named, dtype=float))
        places = gpus["speed"], heights
        draw_dots(axes, places, gpus["level"], gpus["is_odd"], gpus.get("is_hollow"))
        if more := int((gpus["level"] != "pass").drop(list(named)).sum()):
            axes.text(high, line, f" {more} more flagged", va="center", size=7.5, color=INK)
    axes.axvline(100, color="black", lw=0.9, ls=":")
    axes.set_yticks(range(len(lines)), [text.printable(name) for name in lines])
    axes.set(ylim=(len(lines) - 0.5, -0.5), xlim=(low, high))
    axes.set_xticks([mark for mark in axes.get_xticks() if max(0, low) <= mark <= high])


def _name_slowest(
    axes: Axes, line: int, gpus: pd.DataFrame, ranks: pd.DataFrame, span: float
) -> dict[Hashable, float]:
    """As many as fit without touching. Gives the heights at which their dots must lie."""
    odd = gpus[gpus["is_odd"]].nsmallest(MOST_NAMED, "speed")
    # One that passes is named only if few are slower.
    odd = odd[(odd["level"] != "pass") | (np.arange(len(odd)) < len(LANES))]
    ends, heights = dict.fromkeys(LANES, -math.inf), dict[Hashable, float]()
    names = map(short_name, text.records(ranks.loc[odd["rank"]]))
    for label, name, speed, level in zip(odd.index, names, odd["speed"], odd["level"], strict=True):
        start = speed - (len(name) + 3) * LETTER_WIDTH * span
        if free := [lane for lane, end in ends.items() if end < start]:
            ends[free[0]], heights[label] = speed, line + free[0]
            name_dot(axes, name, (speed, heights[label]), level, "right")
    return heights


def name_dot(axes: Axes, name: str, point: tuple[float, float], level: str, side: str) -> None:
    """`side` is the end of the name that is at the dot."""
    axes.annotate(
        name,
        point,
        (-5 if side == "right" else 5, 0),
        textcoords="offset points",
        ha=side,
        va="center",
        fontsize=7.5,
        color=COLOURS[level] if level in STANDING_OUT else INK,
        bbox={"color": "white", "alpha": 0.7, "pad": 0.3},
        zorder=2.5,
    ).set_in_layout(False)


def add_legend(figure: Figure, levels: Collection[str], more: Sequence[Line2D] = ()) -> None:
    marks = [
        Line2D([], [], marker="o", ls="", ms=5, color=COLOURS[level], label=level)
        for level in reversed(STANDING_OUT)
        if level in levels
    ]
    if marks or more:
        figure.legend(handles=[*marks, *more], loc="outside lower center", ncols=6)
