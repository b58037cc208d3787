"""Figures of the fleet's medians. Each gives None if the run has nothing for it."""

from __future__ import annotations

import pandas as pd
from matplotlib.figure import Figure

from gpumuster import text
from gpumuster.file.results import Run
from gpumuster.machine.rates import joined, of_cases
from gpumuster.views.report.style import panels, powers_of_two

IMPL_COLOURS = {
    "cuda": "#1f6fb2",
    "cuda-exact": "#6db1e6",
    "kokkos": "#2e8b57",
    "kokkos-exact": "#8fcf9f",
    "cub": "#d98200",
    "cublas": "#d98200",
}
STARTUP_PHASES = [
    "process_start",
    "driver",
    "context",
    "module_load",
    "first_allocation",
    "first_launch",
    "reset",
    "context_again",
    "exit",
]


def typical(run: Run, selected: pd.Series[bool]) -> pd.DataFrame:
    """The selected cases, a row for each GPU model, with its ranks' `median` and
    `peak_bandwidth`."""
    rows = of_cases(run, selected, ["rank", "case", "status", "attempt", "median", "cache"])
    rows = joined(
        run,
        rows[(rows["status"] == "ok") & (rows["attempt"] == 1)],
        ["gpu_model", "peak_bandwidth"],
    )
    # Work on the CPU of a rank that has a GPU says nothing of that GPU.
    on_gpu = (run.cases["where"] == "gpu").to_numpy()[rows["case"]]
    rows = rows[on_gpu | (run.ranks["gpu_uuid"] == "").to_numpy()[rows["rank"]]].copy()
    rows["in_cache"] = rows["cache"] == "cache"
    medians = rows.groupby(["gpu_model", "case"], as_index=False)[
        ["median", "peak_bandwidth", "in_cache"]
    ].median()
    return medians.join(run.cases, on="case")


def _label(rows: pd.DataFrame, columns: list[str]) -> pd.Series[str]:
    if rows["gpu_model"].nunique() > 1:
        columns = ["gpu_model", *columns]
    return pd.Series(
        [
            text.printable(" ".join(filter(None, parts)))
            for parts in rows[columns].itertuples(index=False)
        ],
        rows.index,
        dtype=str,
    )


def _is_vector_kernel(cases: pd.DataFrame) -> pd.Series[bool]:
    """Whether it streams a vector of some type, in its plain form."""
    return (
        cases["resource"].isin(["memory", "host"])
        & (cases["dtype"] != "")
        & (cases["variant"] == "")
    )


def bandwidth_by_size(run: Run) -> Figure | None:
    cases = run.cases
    rows = typical(
        run,
        _is_vector_kernel(cases) & (cases["metric"] == "device") & (cases["bytes"] > 0),
    )
    if rows.empty:
        return None
    rows = rows.sort_values(["gpu_model", "dtype", "case"]).assign(
        rate=rows["bytes"] / rows["median"] / 1e9
    )
    groups = list(rows.groupby(_label(rows, ["benchmark", "dtype"]), sort=False))
    has_sweeps = rows.groupby(["gpu_model", "benchmark", "dtype", "impl"])["elements"].nunique() > 1
    figure, all_axes = panels(len(groups), height=2.9 if has_sweeps.any() else 1.8)
    for axes, (name, part) in zip(all_axes, groups, strict=True):
        sweeps = part.groupby("impl")["elements"].nunique().max() > 1
        for _, line in part.sort_values("elements").groupby(["impl", "backend", "revision"]):
            impl, backend = line["impl"].iloc[0], line["backend"].iloc[0]
            label = text.printable(f"{impl}/{backend}" if backend else impl)
            if part["revision"][part["impl"] == impl].nunique() > 1:
                label += f", rev. {line['revision'].iloc[0]}"
            if sweeps:
                axes.plot(
                    line["elements"],
                    line["rate"],
                    ".--" if impl.startswith("cub") else ".-",
                    color=IMPL_COLOURS.get(impl),
                    label=label,
                    lw=1.2,
                )
            else:
                axes.bar_label(
                    axes.barh(label, line["rate"].median(), color=IMPL_COLOURS.get(impl)),
                    fmt="%.0f",
                    label_type="center",
                    bbox={"color": "white", "pad": 1},
                )
        peak = part["peak_bandwidth"].max() / 1e9
        if peak > 0:
            (axes.axhline if sweeps else axes.axvline)(
                peak, color="black", lw=0.9, ls=":", label="peak memory bandwidth"
            )
        if sweeps:
            cached = part["elements"][
                (part["in_cache"] > 0) & ((part["where"] == "gpu") | (not peak > 0))
            ]
            if len(cached):
                axes.axvspan(
                    cached.min() / 1.4,
                    cached.max() * 1.4,
                    color="#eef0f3",
                    zorder=0,
                    label="fits in the cache",
                )
            powers_of_two(axes, list(part["elements"]))
            axes.set(xlabel="elements on each GPU", ylabel="GB/s")
            axes.legend(fontsize=7.5, loc="center left")
        else:
            axes.set(xlabel="GB/s; the dotted line is the peak" if peak > 0 else "GB/s")
            axes.invert_yaxis()
        axes.set_title(str(name))
    return figure


def _stacked(
    rows: pd.DataFrame, columns: list[str], parts: list[str], unit: str, scale: float
) -> Figure | None:
    if rows.empty:
        return None
    table = rows.assign(bar=_label(rows, columns)).pivot_table(
        index="bar", columns="metric", values="median", sort=False
    )
    figure, (axes,) = panels(1, height=1.3 + 0.24 * len(table))
    left = pd.Series(0.0, table.index)
    for part in (part for part in parts if part in table):
        widths = scale * table[part].fillna(0)
        axes.barh(table.index, widths, left=left, label=part.replace("_", " "))
        left += widths
    axes.set(xlabel=unit, ylim=(len(table) - 0.4, -0.6))
    figure.legend(loc="outside lower center", ncols=9, columnspacing=1)
    return figure


def startup(run: Run) -> Figure | None:
    return _stacked(
        typical(run, run.cases["fresh_process"] == 1), ["variant"], STARTUP_PHASES, "ms", 1e3
    )


def local_wait_allreduce(run: Run) -> Figure | None:
    parts = ["local", "wait", "allreduce", "apply"]
    cases = run.cases
    rows = typical(
        run,
        _is_vector_kernel(cases) & cases["metric"].isin(parts),
    )
    if (rows["where"] == "gpu").any():
        rows = rows[rows["where"] == "gpu"]
    longest = rows[
        rows["elements"]
        == rows.groupby(["benchmark", "impl", "dtype"])["elements"].transform("max")
    ]
    return _stacked(
        longest, ["benchmark", "impl", "dtype"], parts, "ms, at the longest length", 1e3
    )


def scaling(run: Run) -> Figure | None:
    rows = typical(run, run.cases["team_size"] > 0).drop_duplicates("case")
    if rows.empty or rows["team_size"].max() < 2:
        return None
    figure, all_axes = panels(2)
    for axes, kind in zip(all_axes, ("strong", "weak"), strict=True):
        part = rows[rows["variant"].str.startswith(kind)].sort_values("case")
        # Each length, type and implementation starts again from one rank.
        for _, line in part.groupby((part["team_size"] == 1).cumsum()):
            speed = line["median"].iloc[0] / line["median"]
            efficiency = 100 * (speed / line["team_size"] if kind == "strong" else speed)
            axes.plot(
                line["team_size"],
                efficiency,
                ".-",
                label=text.printable(
                    f"{line['impl'].iloc[0]} {line['dtype'].iloc[0]} "
                    f"{text.count(line['elements'].iloc[0])}"
                ),
            )
        axes.axhline(100, color="black", lw=0.9, ls=":", label="ideal")
        powers_of_two(axes, list(rows["team_size"]))
        axes.set(
            title=f"{kind} scaling of the dot product",
            xlabel="ranks",
            ylabel="efficiency, %",
            ylim=(0, None),
        )
        axes.legend()
    return figure
