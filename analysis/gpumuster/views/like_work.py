"""Each GPU's latest time in some cases, with the cases that are the same work taken as one."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumuster import text
from gpumuster.checks.timings import case_keys
from gpumuster.file.results import Run
from gpumuster.machine.rates import in_cases
from gpumuster.verdict.superseded import is_latest

NOT_RUN = "not run"


def works_of(run: Run) -> NDArray[np.intp]:
    """For each case, the first case that is the same work."""
    _, firsts, same = np.unique(case_keys(run.cases), return_index=True, return_inverse=True)
    return firsts[same]


def work_titles(run: Run) -> list[str]:
    """For each case. Work that differs has another title."""
    cases = run.cases
    titles = pd.Series(text.titles(cases), cases.index, object)
    on_cpu = (cases["where"] == "host") & (cases["backend"] != "")
    titles[on_cpu] += " on the CPU"
    plain = titles.copy()
    for column in ("backend", "revision", "library"):
        differs = cases[column].groupby(plain).transform("nunique") > 1
        titles[differs] += [f", {column} {each or 'unknown'}" for each in cases[column][differs]]
    return list(titles)


def latest_times(run: Run, chosen: pd.Series[bool], rows_of: NDArray[np.intp]) -> pd.DataFrame:
    """The first attempts at the chosen cases, with their `work`, and as `gpu` the row that
    `rows_of` gives their rank. A `median` is missing unless the `status` is "ok"."""
    outcomes = run.outcomes
    wanted = in_cases(run, chosen) & (rows_of >= 0)[outcomes["rank"].to_numpy()]
    wanted &= (outcomes["status"] != "skipped").to_numpy()
    rows = run.read("results", ["rank", "case", "attempt", "status", "median"], wanted)
    rows = rows[rows["attempt"] == 1]
    if len(run.start_times) > 1:
        benchmarks = run.cases["benchmark"].to_numpy()[rows["case"]]
        rows = rows[is_latest(run, rows["rank"], benchmarks)]
    return rows.assign(
        gpu=rows_of[rows["rank"]],
        work=works_of(run)[rows["case"]],
        median=rows["median"].where(rows["status"] == "ok"),
    )
