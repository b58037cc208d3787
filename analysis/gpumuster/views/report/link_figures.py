"""Figures of the work between GPUs. Each gives None if the run has nothing for it."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpumuster import text
from gpumuster.checks.gpu_links.measured import first_rates
from gpumuster.checks.gpu_links.teams import joined_paths
from gpumuster.file.results import Run
from gpumuster.machine.rates import joined
from gpumuster.verdict.result import Verdict
from gpumuster.views.report.style import panels, powers_of_two

MOST_NODES = 4
SCOPES = {"node": "inside each node", "rail": "on each rail", "job": "over the whole job"}


def pair_matrices(run: Run, result: Verdict) -> Figure | None:
    """For each way of copying: the median node, and then the flagged ones that differ."""
    rows = first_rates(run, run.cases["scope"] == "pair")
    if rows.empty:
        return None
    rows = joined(run, rows, ["variant"])
    rows = rows[rows["bytes"] == rows["bytes"].max()]
    jobs = run.ranks["run"] if "run" in run.ranks else run.ranks["rank"] * 0
    slots = run.ranks.assign(job=jobs).sort_values("pci_address", kind="stable")
    slot = slots.groupby(["job", "node"]).cumcount().sort_index().to_numpy()
    rows = rows.assign(sender=slot[rows["rank"]], receiver=slot[rows["partner"]])

    nodes = set(rows["node"])
    shown = {f"median of {len(nodes)} nodes" if len(nodes) > 1 else min(nodes): rows}
    if len(nodes) > 1:
        flagged = [node for node in result.flagged_nodes(strict=True) if node in nodes]
        # A node whose finding is about something else would only repeat the median's picture.
        shares = rows["gb_per_s"] / rows.groupby("variant")["gb_per_s"].transform("median")
        links = shares.groupby(rows["node"]).agg(["min", "size"])
        differs = (links["min"] < 0.9) | (links["size"] < links["size"].median())
        slowest = links["min"][flagged][differs[flagged]].nsmallest(MOST_NODES)
        shown |= {node: rows[rows["node"] == node] for node in slowest.index}
    parts = [
        (f"{name[:24]}, {variant}", part)
        for name, of_node in shown.items()
        for variant, part in of_node.groupby("variant", sort=False)
    ]
    size = int(rows[["sender", "receiver"]].to_numpy().max()) + 1
    figure, all_axes = panels(len(parts), columns=2, height=min(1.9 + 0.3 * size, 6))
    for axes, (title, part) in zip(all_axes, parts, strict=True):
        _matrix(axes, part, size, rows["gb_per_s"].max())
        axes.set_title(f"{text.printable(title)}\nGB/s by {_paths(part)}")
    return figure


def _paths(rows: pd.DataFrame) -> str:
    return text.printable(joined_paths(rows["path"].unique()))


def _matrix(axes: Axes, rows: pd.DataFrame, size: int, highest: float) -> None:
    rates = rows.groupby(["sender", "receiver"])["gb_per_s"].median().unstack()
    grid = rates.reindex(index=range(size), columns=range(size)).to_numpy(dtype=float)
    axes.imshow(grid, cmap="Blues", vmin=0, vmax=highest, aspect="auto", interpolation="none")
    for sender, receiver in np.argwhere(np.isfinite(grid)):
        rate = grid[sender, receiver]
        axes.text(
            receiver,
            sender,
            f"{rate:.0f}" if rate >= 100 else f"{rate:.1f}",
            ha="center",
            va="center",
            fontsize=8 if size <= 8 else 5,
            color="white" if rate > 0.6 * highest else "black",
        )
    axes.set(xticks=range(size), yticks=range(size), facecolor="#d5d8dc")
    axes.set(xlabel="to GPU, in the order of PCI addresses", ylabel="from GPU")
    axes.grid(False)


def bus_bandwidth(run: Run) -> Figure | None:
    rows = joined(run, first_rates(run, run.cases["collective"] != ""), ["collective"])
    scopes = [scope for scope in SCOPES if (rows["scope"] == scope).any()]
    if not scopes:
        return None
    figure, all_axes = panels(len(scopes), height=3.3)
    for axes, scope in zip(all_axes, scopes, strict=True):
        part = rows[rows["scope"] == scope]
        for name, of_collective in part.groupby("collective", sort=False):
            rates = of_collective.groupby("bytes")["bus_gb_per_s"].agg(["median", "min", "max"])
            (line,) = axes.plot(rates["median"], ".-", label=text.printable(str(name)), lw=1.2)
            axes.fill_between(
                rates.index, rates["min"], rates["max"], color=line.get_color(), alpha=0.15, lw=0
            )
        powers_of_two(axes, list(part["bytes"][part["collective"] == part["collective"].iloc[0]]))
        axes.set(
            title=f"{SCOPES[scope]}\n{_paths(part)}",
            xlabel="bytes; a band spans the slowest to the fastest",
            ylabel="bus bandwidth, GB/s",
            ylim=(0, 1.08 * part["bus_gb_per_s"].max()),
        )
        axes.legend(fontsize=7.5)
    return figure
