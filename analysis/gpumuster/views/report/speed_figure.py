"""Each GPU's speed beside its like, as the verdict has judged it."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gpumuster.checks.outliers import worst_of_each
from gpumuster.checks.peers import Limits
from gpumuster.checks.work import test_names
from gpumuster.file.results import Run
from gpumuster.machine.rates import joined
from gpumuster.verdict.result import Verdict
from gpumuster.verdict.waivers import WAIVED
from gpumuster.views.report.dots import add_legend, draw_speed_lines
from gpumuster.views.report.style import COLOURS, panels


def levels_of(run: Run, result: Verdict, assessed: pd.DataFrame) -> pd.Series[str]:
    """The colour of each of those times. A slow one is waived if no finding that counts has it."""
    levels = assessed["verdict"].astype(str)
    levels = levels.where(levels.isin(["warn", "fail"]), "pass")
    if not result.waived:
        return levels
    waived = {name for found in result.waived for name in found.gpus or (found.node, *found.nodes)}
    counted = {
        (part.name, test)
        for symptoms in result.symptoms.values()
        for each in symptoms
        for part in (each.part, *each.via)
        for test in each.tests
    }
    slow, tests = (
        joined(run, assessed[levels != "pass"], ["node", "gpu_uuid"]),
        test_names(run.cases),
    )
    is_waived = [
        bool({node, uuid} & waived) and (uuid or node, tests[case]) not in counted
        for node, uuid, case in zip(slow["node"], slow["gpu_uuid"], slow["case"], strict=True)
    ]
    return levels.mask(levels.index.isin(slow.index[np.array(is_waived, bool)]), WAIVED)


def _line_names(cases: pd.DataFrame) -> pd.Series[str]:
    """Work that is held to other limits has another line."""
    names = cases["benchmark"].mask(cases["benchmark"] == "compute", "GEMM " + cases["dtype"])
    is_copy = cases["resource"] == "host-link"
    is_mixed = (~is_copy & (cases["role"] == "work")).groupby(names).transform("any")
    is_mixed &= is_copy.groupby(names).transform("any")
    return names.mask(is_mixed, names + is_copy.map({True: ", host", False: ", on the GPU"}))


def _limit_of(gpus: pd.DataFrame) -> float:
    """The tightest of their limits that no GPU with a wider one lies beyond. Limits differ with
    the model and with the scatter among its GPUs."""
    spared = gpus[gpus["verdict"] != "fail"]
    return next(
        float(limit)
        for limit in np.unique(gpus["fails_from"])
        if not ((spared["excess"] >= limit) & (spared["fails_from"] > limit)).any()
    )


def distributions(run: Run, result: Verdict, limits: Limits) -> Figure | None:
    """A line for each benchmark, with each GPU at its slowest case of it."""
    rows = result.assessed
    counts = (rows["compared"] & rows["steady"]).to_numpy(bool)
    if not counts.any():
        return None
    of_case, all_names = pd.factorize(_line_names(run.cases))
    of_row = of_case.astype(np.int16)[rows["case"]]
    lines, marked = {}, []
    for number in np.flatnonzero(np.bincount(of_row[counts])):
        gpus = worst_of_each(rows.loc[counts & (of_row == number)], "rank").sort_values("rank")
        limit, level = _limit_of(gpus), levels_of(run, result, gpus)
        # From half way to its limit; and the slowest, where it is seen to lie apart.
        far = max(limits.warn, min(limit / 2, gpus["excess"].max()))
        marked.append(100 / (1 + limit))
        lines[all_names[int(number)]] = gpus[["rank"]].assign(
            speed=100 / (1 + gpus["excess"]),
            level=level,
            is_odd=(level != "pass") | (gpus["excess"] >= far),
            is_hollow=(gpus["excess"] >= limit) & (gpus["verdict"] != "fail"),
        )
    figure, (axes,) = panels(1, height=1.2 + 0.55 * len(lines))
    draw_speed_lines(axes, lines, run.ranks, min(marked))
    for line, speed in enumerate(marked):
        axes.vlines(speed, line - 0.45, line + 0.45, COLOURS["fail"], lw=1.3, gid="limit")
    axes.set_xlabel("speed in its slowest case, as % of that of GPUs of the same model")
    marks = [
        Line2D(
            [], [], marker="|", ls="", ms=11, mew=1.3, color=COLOURS["fail"], label="limit to fail"
        )
    ]
    if any(gpus["is_hollow"].any() for gpus in lines.values()):
        label = "beyond it, but too erratic to fail"
        marks.append(Line2D([], [], marker="o", ls="", ms=5, c="grey", mfc="white", label=label))
    add_legend(
        figure, {level for gpus in lines.values() for level in gpus["level"].unique()}, marks
    )
    return figure
