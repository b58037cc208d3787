"""The init, reset, kernel, sum and dot times, with a dot for each GPU."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from gpumuster import text
from gpumuster.checks.peers import PEERS, Limits
from gpumuster.file.results import Run
from gpumuster.verdict.result import Verdict
from gpumuster.views.key_times import Column, KeyTimes
from gpumuster.views.like_work import NOT_RUN
from gpumuster.views.report.dots import add_legend, draw_dots, name_dot, short_name
from gpumuster.views.report.speed_figure import levels_of
from gpumuster.views.report.style import COLOURS, INK, panels, shortened
from gpumuster.views.roster import place_in_node

# Up to these, each GPU has a line of its own, or else each node. More lie along the x axis.
MOST_GPU_LINES = 16
MOST_NODE_LINES = 32
MOST_NAMED = 4
# An axis spans at least this share, so that a difference too small to matter looks small.
LEAST_SPAN = 0.1


def key_time_figure(run: Run, times: KeyTimes, result: Verdict | None = None) -> Figure | None:
    """With a verdict, a time that it warns of or fails has that colour."""
    columns = [column for column in times.columns if column.times["median"].notna().any()]
    if not columns:
        return None
    gpus = times.gpus
    gpus = gpus.loc[gpus["gpu_model"].replace("", None).sort_values(kind="stable").index]
    is_by_gpu = len(gpus) <= MOST_GPU_LINES
    keys = [gpus.index] if is_by_gpu else ["gpu_model", "node"]
    gpus = gpus.assign(line=gpus.groupby(keys, sort=False).ngroup())
    lines = gpus.drop_duplicates("line")
    dots = [_dots(run, times, column, gpus, result) for column in columns]
    if len(lines) <= MOST_NODE_LINES:
        figure, all_axes = panels(len(columns), 6, 1.3 + 0.2 * len(lines))
        for axes, column, own in zip(all_axes, columns, dots, strict=True):
            _draw_in_lines(axes, own, times.states[column.name], gpus, is_by_gpu)
            axes.set_title(column.name, fontweight="bold")
        is_alone = ~gpus["node"].duplicated(keep=False)
        names = [
            f"{shortened(gpu['node'])} {text.printable(place_in_node(gpu)) * is_named}".strip()
            for gpu, is_named in zip(
                text.records(lines), ~is_alone[lines.index] & is_by_gpu, strict=True
            )
        ]
        for axes in all_axes:
            axes.set_yticks(range(len(names)), names)
            axes.tick_params(labelleft=axes.get_subplotspec().is_first_col())  # type: ignore[union-attr]
            _mark_models(axes, lines, True, axes is all_axes[-1])
    else:
        figure, all_axes = panels(len(columns), 1, 1.55)
        marks = np.unique(np.linspace(0, len(lines) - 1, 8).round().astype(int))
        for axes, column, own in zip(all_axes, columns, dots, strict=True):
            _draw_across(axes, own, len(lines))
            axes.set_ylabel(f"{column.name}, {axes.get_ylabel()}", fontweight="bold")
            axes.set_xticks(marks, [shortened(node) for node in lines["node"].iloc[marks]])
            axes.tick_params(labelbottom=axes is all_axes[-1])
            _mark_models(axes, lines, False, axes is all_axes[0])
        all_axes[-1].set_xlabel(f"{text.plural(gpus['node'].nunique(), 'node')}, by model and name")
    add_legend(figure, {level for own in dots for level in own["level"].unique()})
    return figure


def _dots(
    run: Run, times: KeyTimes, column: Column, gpus: pd.DataFrame, result: Verdict | None
) -> pd.DataFrame:
    own = column.times.dropna(subset="median")
    dots = gpus.loc[own.index].assign(
        seconds=own["median"], excess=times.excess[column.name], level="pass"
    )
    if result:
        judged = result.assessed[result.assessed["case"].isin(own["case"].unique())]
        levels = levels_of(run, result, judged).set_axis(
            pd.MultiIndex.from_frame(judged[["rank", "case"]])
        )
        levels = levels.reindex(pd.MultiIndex.from_frame(own[["rank", "case"]]))
        dots["level"] = levels.fillna("pass").to_numpy()
    scatter = 1.4826 * dots["excess"].abs().groupby(dots["gpu_model"]).transform("median")
    is_far = dots["excess"] >= np.maximum(Limits.warn, PEERS["stands_out"] * scatter)
    return dots.assign(is_odd=is_far | (dots["level"] != "pass"))


def _time_axis(axes: Axes, which: str, seconds: pd.Series[float]) -> pd.Series[float]:
    """Gives the times in its unit."""
    middle = seconds.median()
    scale, unit = (1e6, "us") if middle < 1e-3 else (1e3, "ms") if middle < 1 else (1, "s")
    values, axis = scale * seconds, axes.xaxis if which == "x" else axes.yaxis
    low, high = values.min(), values.max()
    if high > 10 * low > 0:
        axes.set(**{f"{which}scale": "log", f"{which}lim": (low / 1.5, high * 1.5)})
        axis.set_major_locator(LogLocator(subs=(1, 3) if high < 100 * low else (1,)))
        axis.set_minor_formatter(NullFormatter())
    else:
        margin = max(0.14 * (high - low), (LEAST_SPAN * high - (high - low)) / 2)
        axes.set(**{f"{which}lim": (max(0, low - margin), high + margin)})
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_label_text(unit)
    return values


def _draw_in_lines(
    axes: Axes, dots: pd.DataFrame, states: pd.Series[str], gpus: pd.DataFrame, is_by_gpu: bool
) -> None:
    values = _time_axis(axes, "x", dots["seconds"])
    draw_dots(axes, (values, dots["line"]), dots["level"], dots["is_odd"])
    axes.set(ylim=(gpus["line"].max() + 0.6, -0.6))
    odd = dots.assign(value=values)[dots["is_odd"] & (not is_by_gpu)].sort_values("value")
    for gpu in text.records(odd.drop_duplicates("line", keep="last")):
        # Above the line, where it hides none of the node's other GPUs.
        side = "right" if gpu["value"] > np.mean(axes.get_xlim()) else "left"
        name = text.printable(place_in_node(gpu))
        name_dot(axes, name, (gpu["value"], gpu["line"] - 0.4), gpu["level"], side)
    for line, own in states.groupby(gpus["line"]):
        failed = sorted(set(own) - {"ok", "shared", NOT_RUN})
        if failed or "ok" not in set(own):
            axes.text(
                0.98,
                line,
                text.printable(", ".join(failed) or own.iloc[0]),
                transform=axes.get_yaxis_transform(),
                ha="right",
                va="center",
                fontsize=7.5,
                color=COLOURS["fail" if failed else "inconclusive"],
            )


def _draw_across(axes: Axes, dots: pd.DataFrame, lines: int) -> None:
    dots = dots.assign(value=_time_axis(axes, "y", dots["seconds"]))
    odd = dots[dots["is_odd"]].sort_values("excess", ascending=False)
    odd = odd.assign(alike=odd.groupby("node")["line"].transform("size")).drop_duplicates("node")
    named = odd[:MOST_NAMED]
    is_large = dots.index.to_series().isin(named.index)
    draw_dots(axes, (dots["line"], dots["value"]), dots["level"], is_large)
    axes.set(xlim=(-0.5 - 0.01 * lines, 1.01 * lines - 0.5))
    # The names stand beside the panel, so that they cannot cover each other.
    for place, gpu in enumerate(text.records(named.sort_values("value", ascending=False))):
        axes.annotate(
            short_name(gpu)
            if gpu["alike"] == 1
            else f"{shortened(gpu['node'])}, {gpu['alike']} GPUs",
            (gpu["line"], gpu["value"]),
            (1.01, 0.9 - 0.17 * place),
            textcoords="axes fraction",
            va="center",
            fontsize=7.5,
            color=INK if gpu["level"] == "pass" else COLOURS[gpu["level"]],
            arrowprops={"arrowstyle": "-", "color": "#b9c0c9", "lw": 0.6, "relpos": (0, 0.5)},
        )
    if more := len(odd) - len(named):
        below = (1.01, 0.9 - 0.17 * len(named))
        axes.annotate(
            f"and {text.plural(more, 'more node')}",
            below,
            xycoords="axes fraction",
            va="center",
            size=7.5,
        )


def _mark_models(axes: Axes, lines: pd.DataFrame, is_down: bool, with_names: bool) -> None:
    spans = lines.groupby("gpu_model", sort=False)["line"].agg(["min", "max"])
    if len(spans) < 2:
        return
    for first in spans["min"][1:]:
        (axes.axhline if is_down else axes.axvline)(first - 0.5, color=INK, lw=0.7)
    if with_names:
        names = axes.secondary_yaxis("right") if is_down else axes.secondary_xaxis("top")
        labels = [shortened(model.removeprefix("NVIDIA ")) for model in spans.index]
        names.set_ticks(spans.mean(axis=1), labels, fontsize=8)
        names.tick_params(length=0)
        names.spines[:].set_visible(False)
