"""What all figures share."""

from __future__ import annotations

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpumuster.text import count, printable

COLOURS = {
    "pass": "#4c78a8",
    "inconclusive": "#8a8f98",
    "warn": "#d98200",
    "fail": "#c62828",
    "waived": "#7b5ea7",
}
INK = "#59626e"

SETTINGS: dict[Any, Any] = {
    # A host's name may hold a dollar sign.
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e8eb",
    "legend.frameon": False,
    "svg.hashsalt": "gpumuster",
    "savefig.dpi": 130,
}


def panels(count: int, columns: int = 3, height: float = 2.9) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(11, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def powers_of_two(axes: Axes, values: list[int]) -> None:
    """A logarithmic x axis, marked at some of those values."""
    axes.set_xscale("log", base=2)
    marks = sorted(set(values))
    marks = marks[:: math.ceil(len(marks) / 7)]
    axes.set_xticks(marks, [count(mark) for mark in marks])
    axes.set_xticks([], minor=True)


def shortened(name: str) -> str:
    """Names often differ only in their ends, so a long one loses its middle."""
    return printable(name if len(name) <= 24 else f"{name[:11]}\u2026{name[-12:]}")
