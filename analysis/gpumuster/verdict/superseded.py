"""Of merged runs that timed one slot in one benchmark, the figures of the latest count."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumuster.file.results import Run
from gpumuster.verdict.layering import rounds_of, slots_of


def is_latest(run: Run, ranks: pd.Series[int], work: NDArray[np.object_]) -> NDArray[np.bool_]:
    """For rows of those ranks, whether no later run has done that work in the same slot."""
    order = np.unique(run.start_times, return_inverse=True)[1][run.jobs]
    slots = pd.factorize(pd.Series(slots_of(run), dtype=object))[0]
    own = pd.Series(order[ranks])
    return np.asarray(own == own.groupby([slots[ranks], work]).transform("max"))


def current_state(run: Run) -> Run:
    """Without the results and readings that later ones have replaced."""
    if len(rounds_of(run)) < 2:
        return run
    rows = run.results
    rows = rows[is_latest(run, rows["rank"], run.cases["benchmark"].to_numpy()[rows["case"]])]
    evidence = run.evidence[run.evidence["rank"].isin(rows["rank"].unique())]
    return Run(run.attrs, run.tables | {"results": rows, "evidence": evidence}, run.read_samples)
