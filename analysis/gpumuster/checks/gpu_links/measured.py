"""The rates between GPUs, in words, and what of that work was left out."""

from __future__ import annotations

import pandas as pd

from gpumuster import text
from gpumuster.checks.gpu_links.rows import listed, team_rows
from gpumuster.checks.gpu_links.teams import joined_paths, timed_cases
from gpumuster.file.results import Run
from gpumuster.machine.rates import in_cases, joined, with_rates


def first_rates(run: Run, selected: pd.Series[bool]) -> pd.DataFrame:
    """The sound first attempts in those cases, with their rates."""
    rows = team_rows(run, selected)
    return with_rates(run, rows[(rows["status"] == "ok") & (rows["attempt"] == 1)])


def gpudirect_text(paths: pd.Series[str]) -> str:
    """Of the ranks that used a network."""
    networks = [
        [name for name in path.split(" + ") if "NET/" in name] for path in paths if "NET/" in path
    ]
    direct = sum(all(name.endswith("/GDRDMA") for name in names) for names in networks)
    if direct in (0, len(networks)):
        return f", GPUDirect RDMA {'on' if direct else 'off'}" * bool(networks)
    return f", GPUDirect RDMA off for {len(networks) - direct} of {len(networks)} GPUs"


def _rates_text(rates: pd.Series[float]) -> str:
    return f"{rates.median():.1f} GB/s, the lowest {rates.min():.1f}"


def measured_lines(run: Run) -> list[str]:
    # Their purpose is the path, which other tools do not state.
    if (run.ranks["tool"] != "").all():
        return []
    titles = text.titles(run.cases)
    lines = [
        f"{titles[rows['case'].iloc[0]]}: {_rates_text(rows['gb_per_s'])}, "
        f"in {text.plural(len(rows), 'direction')} by {path}"
        for (_, path), rows in first_rates(run, run.cases["scope"] == "pair").groupby(
            ["case", "path"]
        )
    ]
    is_timed = (run.cases["collective"] != "") & run.cases.index.isin(timed_cases(run))
    for _, rows in first_rates(run, is_timed).groupby("case"):
        lines.append(
            f"{titles[rows['case'].iloc[0]]}: bus bandwidth {_rates_text(rows['bus_gb_per_s'])}, "
            f"by {joined_paths(rows['path'].unique()) or 'an unknown transport'}"
            + gpudirect_text(rows["path"])
        )
    return lines


def skipped_lines(run: Run) -> list[str]:
    """For each reason, without the cases that the job has too few GPUs for."""
    cases = run.cases
    wanted = in_cases(
        run, (cases["scope"] != "") & (cases["elements"] > 0) & (cases["role"] != "soak")
    )
    rows = run.read("results", where=wanted & (run.outcomes["status"] == "skipped"))
    rows = joined(run, rows, ["benchmark", "impl", "node"])
    lines = []
    for reason, alike in rows.groupby("message", sort=False):
        names = alike.drop_duplicates(["benchmark", "impl"])
        what = listed(
            name if name == impl else f"{name} ({impl})"
            for name, impl in zip(names["benchmark"], names["impl"], strict=True)
        )
        nodes = set(alike["node"])
        where = "" if nodes == set(run.ranks["node"]) else f" on {text.host_list(nodes)}"
        lines.append(f"{text.plural(alike['case'].nunique(), 'case')} of {what}{where} ({reason})")
    return lines
