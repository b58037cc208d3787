"""Results joined with their ranks and cases, and the rates that follow from them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumuster.file.results import Run
from gpumuster.file.results_file import ROWS_IN_A_READ
from gpumuster.machine.rules import RULES


def joined(run: Run, rows: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """`rows` of results or evidence, with those columns of their cases or else of their ranks."""
    added = {}
    for column in columns:
        table, key = (run.cases, "case") if column in run.cases else (run.ranks, "rank")
        values = table[column].to_numpy()[rows[key].to_numpy()]
        added[column] = pd.Series(values, rows.index, dtype=values.dtype)
    return rows.assign(**added)


def in_cases(run: Run, selected: pd.Series[bool]) -> NDArray[np.bool_]:
    """Whether each result is of one of the selected cases."""
    cases = run.outcomes["case"].to_numpy()
    # Looking up millions of rows takes long, and most checks ask for cases that a run lacks.
    if not selected.any():
        return np.zeros(len(cases), bool)
    return np.asarray(selected.to_numpy(bool)[cases], bool)


def of_cases(
    run: Run, selected: pd.Series[bool], columns: Sequence[str] | None = None
) -> pd.DataFrame:
    """The results of the selected cases."""
    return run.read("results", columns, in_cases(run, selected))


def case_batches(run: Run, selected: pd.Series[bool]) -> Iterator[pd.Series[bool]]:
    """The selected cases, so few at a time that their results are small."""
    batches = selected.cumsum() * len(run.ranks) // ROWS_IN_A_READ
    for batch in batches[selected].unique():
        yield selected & (batches == batch)


def cases_with(run: Run, results: pd.Series[bool]) -> pd.DataFrame:
    """The cases of those results."""
    return run.cases.iloc[run.outcomes["case"][results].unique()]


def with_rates(run: Run, rows: pd.DataFrame, teams: pd.Series[int] | None = None) -> pd.DataFrame:
    """Adds `gb_per_s`, `bus_gb_per_s`, `operations_per_s` and `percent_of_peak`, each missing
    where it has no meaning. A result that is not `ok` has no rate. `teams` are the
    `team_sizes`, from a caller that has many pieces."""
    facts = joined(run, rows, ["bytes", "operations", "memory_bound", "where", "peak_bandwidth"])
    time = rows["median"].where((rows["status"] == "ok") & (rows["median"] > 0))
    rate = facts["bytes"].where(facts["bytes"] > 0) / time
    at_the_pins = (
        (facts["memory_bound"] == 1) & (facts["where"] == "gpu") & (rows["cache"] != "cache")
    )
    return rows.assign(
        gb_per_s=rate / 1e9,
        bus_gb_per_s=rate / 1e9 * _bus_factors(run, rows, teams),
        operations_per_s=facts["operations"].where(facts["operations"] > 0) / time,
        percent_of_peak=(100 * rate / facts["peak_bandwidth"]).where(at_the_pins),
    )


def _teams_of(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[["case", "attempt", "team"]].assign(
        job=run.jobs[rows["rank"]], cycle=rows.get("cycle", 0)
    )


def team_sizes(run: Run, selected: pd.Series[bool] | None = None) -> pd.Series[int]:
    """How many ranks had a result, for each team of a collective."""
    is_collective = run.cases["collective"].isin(RULES["bus_factors"])
    wanted = in_cases(run, is_collective if selected is None else is_collective & selected)
    rows = run.read(
        "results",
        ["rank", "case", "cycle", "attempt", "team"],
        wanted & (run.outcomes["status"] == "ok"),
    )
    return _teams_of(run, rows).value_counts(sort=False)


def _bus_factors(run: Run, rows: pd.DataFrame, teams: pd.Series[int] | None) -> pd.Series[float]:
    """Such as 2 (n - 1) / n for an allreduce among n ranks, as nccl-tests defines them."""
    of_case = run.cases["collective"].map(RULES["bus_factors"]).astype(float).to_numpy()
    factors = pd.Series(of_case[rows["case"]], rows.index)
    if (has_factor := factors.notna()).any():
        own = _teams_of(run, rows[has_factor])
        if teams is None:
            teams = team_sizes(run, run.cases.index.to_series().isin(own["case"].unique()))
        size = teams.reindex(pd.MultiIndex.from_frame(own)).to_numpy(float)
        factors[has_factor] *= (size - 1) / size
    return factors
