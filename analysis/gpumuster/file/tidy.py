"""Results and samples as one narrow table, in which each row says whose it is and of what."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gpumuster.file.errors import InputError
from gpumuster.file.schema import CASE_KEY

if TYPE_CHECKING:
    from gpumuster.file.results import Run

Benchmarks = str | Iterable[str] | None

ROWS_IN_A_PIECE = 50_000
STATISTICS = ["median", "median_low", "median_high", "sample_count"]
READ = ["rank", "case", "attempt", "status", "first_sample", "partner", "component", "peer"]
WHEN = ["cycle", "started"]


def cases_of(run: Run, benchmarks: Benchmarks) -> pd.Series[bool]:
    """Whether each case is of one of those benchmarks. None stands for all."""
    known = list(run.cases["benchmark"].unique())
    if benchmarks is None:
        return run.cases["benchmark"].isin(known)
    listed = benchmarks if isinstance(benchmarks, str) else ",".join(benchmarks)
    names = re.findall(r"[^,\s]+", listed.lower()) or [listed]
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"this run has no benchmark '{unknown[0]}'; it has {', '.join(known) or 'none'}"
        )
    return run.cases["benchmark"].isin(names)


def tidy_pieces(run: Run, benchmarks: Benchmarks, samples: bool) -> Iterator[pd.DataFrame]:
    """There is at least one piece."""
    chosen = cases_of(run, benchmarks).to_numpy()
    for rows in run.pieces("results", [*READ, *WHEN, *STATISTICS], ROWS_IN_A_PIECE):
        rows = rows[chosen[rows["case"]]]
        if not samples:
            labelled = pd.concat([_labels(run, rows), rows[STATISTICS]], axis=1)
            yield labelled.assign(**_rates(run, rows))
            continue
        pieces = rows["sample_count"].to_numpy().cumsum() // ROWS_IN_A_PIECE
        for places in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(pieces)) + 1):
            yield _samples(run, rows.iloc[places])


def _labels(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    def looked_up(table: pd.DataFrame, columns: list[str], by: str) -> pd.DataFrame:
        return table[columns].reindex(rows[by].to_numpy()).set_axis(rows.index)

    case = looked_up(run.cases, [*CASE_KEY, "revision", "where", "unit"], "case")
    own = looked_up(run.ranks, ["node", "gpu_index", "gpu_uuid", "gpu_model"], "rank")
    # The rank has a GPU, but the time is its CPU's or a port's.
    on_gpu = case["where"] == "gpu"
    own["gpu_index"] = own["gpu_index"].where(on_gpu).astype("Int64")
    for column in ("gpu_uuid", "gpu_model"):
        own[column] = own[column].where(on_gpu, "")
    part, peer = (
        looked_up(run.components, ["kind", "node", "name"], by) for by in ("component", "peer")
    )
    partner = looked_up(run.ranks, ["node", "gpu_uuid"], "partner")
    return pd.concat([own, case], axis=1).assign(
        port=part["name"].where(part["kind"] == "port", ""),
        peer_node=peer["node"].where(rows["peer"] >= 0, partner["node"]).fillna(""),
        peer=peer["name"].where(rows["peer"] >= 0, partner["gpu_uuid"].where(on_gpu)).fillna(""),
        start_time=np.array(run.start_times, object)[run.jobs[rows["rank"]]],
        started=rows["started"],
        cycle=rows["cycle"],
        attempt=rows["attempt"],
        status=rows["status"],
    )


def _rates(run: Run, rows: pd.DataFrame) -> dict[str, pd.Series[float]]:
    time = rows["median"].where((rows["status"] == "ok") & (rows["median"] > 0))
    amounts = run.cases[["bytes", "operations"]].astype(float)
    moved, done = amounts.where(amounts > 0).to_numpy()[rows["case"]].T
    return {"gb_per_s": moved / time / 1e9, "operations_per_s": done / time}


def _samples(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    counts = rows["sample_count"].to_numpy()
    each = _labels(run, rows).iloc[np.repeat(np.arange(len(rows)), counts)]
    numbers = np.arange(len(each)) - np.repeat(np.cumsum(counts) - counts, counts)
    return each.reset_index(drop=True).assign(sample=numbers, value=run.samples_of(rows))
