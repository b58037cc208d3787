"""A cell for each GPU, and for each node's host and network, in the colour of its verdict."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gpumuster import text
from gpumuster.checks.outcomes import GRAVITY
from gpumuster.checks.peers import Limits
from gpumuster.verdict.findings import crosses_nodes
from gpumuster.verdict.result import Verdict
from gpumuster.views.report.dots import STANDING_OUT
from gpumuster.views.report.style import COLOURS, panels, shortened
from gpumuster.views.roster import NO_RANK

UNTESTED = "untested"
FILLS = {"pass": "#c9dcef", "slower": "#4c85b8", UNTESTED: "#b4b8be"}
MOST_LABELS = 48
# With more nodes, a cell is too thin to be seen.
MOST_VISIBLE = 200
# The checks that measure that side of a node. Passing any other says nothing of it.
MEASURED_BY = {
    "host": ("node.numa", "fleet.host_memory"),
    "network": ("network.ports", "network.rails", "network.groups", "network.partners"),
}


def gpu_cells(result: Verdict, roster: pd.DataFrame) -> pd.DataFrame:
    """The verdict's GPUs and the untested ones, in the order of their slots."""
    untested = roster[(roster["rank"] == NO_RANK) & (roster["gpu_uuid"] != "")]
    cells = result.gpus.sort_values(["pci_address", "rank"])
    if len(untested):
        cells = pd.concat([cells, untested.assign(verdict=UNTESTED, case="")], ignore_index=True)
    return cells[["node", "gpu_uuid", "gpu_index", "pci_address", "verdict", "excess", "case"]]


def _node_cells(result: Verdict, nodes: list[str]) -> pd.DataFrame:
    levels = {(row, node): UNTESTED for row in MEASURED_BY for node in nodes}
    for row, checks in MEASURED_BY.items():
        for tally in result.checks:
            if tally.name in checks and tally.outcome == "pass":
                levels |= {(row, part.node): "pass" for part in tally.parts}
    for found in (*result.waived, *sorted(result.findings, key=lambda each: GRAVITY[each.verdict])):
        row = "network" if crosses_nodes(found) else "host"
        for node in (found.node, *found.nodes) if row == "network" or not found.gpus else ():
            levels[row, node] = found.verdict
    cells = [(row, node, levels[row, node]) for row in MEASURED_BY for node in nodes]
    return pd.DataFrame(cells, columns=["row", "node", "verdict"])


def heat_map(result: Verdict, limits: Limits, roster: pd.DataFrame) -> Figure | None:
    gpus = gpu_cells(result, roster)
    if gpus.empty:
        return None
    nodes = text.in_natural_order({*roster["node"], *gpus["node"]})
    slots = gpus.groupby("node").cumcount()
    rows = [*map(str, range(slots.max() + 1)), *MEASURED_BY]
    cells = pd.concat([gpus.assign(row=slots.astype(str)), _node_cells(result, nodes)])
    levels = cells["verdict"].replace("inconclusive", UNTESTED).to_numpy()
    y = pd.Index(rows).get_indexer(pd.Index(cells["row"]))
    x = pd.Index(nodes).get_indexer(pd.Index(cells["node"]))

    grid = np.ones((len(rows), len(nodes), 3))
    grid[:, pd.Index(nodes).isin(result.coverage.untested_nodes)] = to_rgb(FILLS[UNTESTED])
    slow = (cells["excess"].astype(float) / limits.warn).clip(0, 1).fillna(0).to_numpy()[:, None]
    grid[y, x] = (1 - slow) * to_rgb(FILLS["pass"]) + slow * to_rgb(FILLS["slower"])
    fills = FILLS | {level: COLOURS[level] for level in STANDING_OUT if level in levels}
    figure, (axes,) = panels(1, height=min(2 + 0.22 * len(rows), 9))
    for level in [level for level in (UNTESTED, *STANDING_OUT) if level in levels]:
        own = levels == level
        grid[y[own], x[own]] = to_rgb(fills[level])
        if len(nodes) > MOST_VISIBLE:
            axes.vlines(x[own], y[own] - 0.5, y[own] + 0.5, fills[level], lw=2, rasterized=True)
    axes.imshow(grid, aspect="auto", interpolation="none")
    axes.hlines(np.arange(1, len(rows)) - 0.5, -0.5, len(nodes) - 0.5, "white", lw=1)
    if len(nodes) <= MOST_LABELS:
        axes.vlines(np.arange(1, len(nodes)) - 0.5, -0.5, len(rows) - 0.5, "white", lw=1)

    if len(nodes) > MOST_VISIBLE:
        # Or the frame would hide a cell at the edge.
        axes.set_xlim(-0.005 * len(nodes) - 0.5, 1.005 * len(nodes))
    marks = _apart(
        [place for level in STANDING_OUT[::-1] for place in x[levels == level]], len(nodes)
    )
    axes.set_xticks(marks, [shortened(nodes[mark]) for mark in marks], rotation=90)
    axes.set_yticks(range(len(rows)), rows)
    axes.set(ylabel="GPU, by PCI address")
    axes.set(xlabel=f"{text.plural(len(nodes), 'node')}, by name")
    axes.grid(False)
    labels = {
        "slower": f"pass, at {text.speed_share(limits.warn)} of its model's speed",
        UNTESTED: "not tested, or not judged",
    }
    patches = [Patch(color=fill, label=labels.get(level, level)) for level, fill in fills.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=6)
    return figure


def _apart(flagged: list[int], nodes: int) -> list[int]:
    """The nodes to name: all if they fit, or else the first flagged whose names do not touch."""
    if nodes <= MOST_LABELS:
        return list(range(nodes))
    marks: list[int] = []
    for place in flagged or [0, nodes - 1]:
        if all(abs(place - mark) >= nodes / 70 for mark in marks):
            marks.append(place)
    return sorted(marks)
