"""Holds a run's times against their like, and against the hardware's limit."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
import pandas as pd

from gpumuster.outliers import (
    FEWEST_PEERS,
    NOISY_LIMITS,
    STANDS_OUT,
    Limits,
    assess,
    centre_and_spread,
)
from gpumuster.rates import joined, of_cases, with_rates
from gpumuster.results import Run

LEAST_PERCENT_OF_PEAK = 60
# Paths through a network differ by more than GPUs do.
LINK_LIMITS = Limits(warn=0.25, fail=0.75)


def has_gpus(run: Run) -> bool:
    return bool((run.ranks["gpu_uuid"] != "").any())


def is_host_copy(cases: pd.DataFrame) -> pd.Series[bool]:
    return (cases["benchmark"] == "transfer") & (cases["memory_bound"] == 0)


def own_times(run: Run) -> pd.DataFrame:
    """The sound first attempts at what a rank does by itself, each with its `retest`."""
    cases = run.cases
    own = cases["role"].isin(["work", "latency"]) & ~cases["metric"].isin(["wait", "allreduce"])
    rows = of_cases(
        run, own & (cases["unit"] == "s") & (cases["where"] == ("gpu" if has_gpus(run) else "host"))
    )
    alone = rows["rank"].isin(np.flatnonzero(run.ranks["shared"] == 0))
    timed = rows["median"].between(0, math.inf, inclusive="neither")
    rows = rows[alone & timed & (rows["status"] == "ok")].filter(
        regex="^(rank|case|attempt|median|spread|first_sample|sample_count)"
    )
    # Whatever else uses the host's memory makes a copy's speed wander, so its samples are not
    # independent and say less about its median than their number suggests.
    wander = 2 * rows["spread"].where(rows["case"].isin(np.flatnonzero(is_host_copy(cases))))
    rows["median_low"] = np.fmin(rows["median_low"], (rows["median"] - wander).clip(lower=0))
    rows["median_high"] = np.fmax(rows["median_high"], rows["median"] + wander)
    retests = rows[rows["attempt"] > 1].groupby(["rank", "case"])["median"].min().rename("retest")
    return rows[rows["attempt"] == 1].drop(columns="attempt").join(retests, on=["rank", "case"])


def is_steady(cases: pd.DataFrame) -> pd.Series[bool]:
    return (cases["role"] == "work") & (cases["where"] == "gpu")


def against_peers(run: Run, limits: Limits) -> pd.DataFrame:
    """`own_times`, each row with its assessment."""
    rows = own_times(run)
    steady = is_steady(run.cases).to_numpy()
    models = pd.factorize(run.ranks["gpu_model"])[0][rows["rank"]]
    parts = [
        assess(
            peers,
            partial(run.samples_of, peers),
            limits if steady[peers["case"].iloc[0]] else None,
            len(rows),
        )
        for _, peers in rows.groupby([rows["case"].to_numpy(), models])
    ]
    if not parts:
        return rows.assign(
            verdict="pass", excess=math.nan, typical=math.nan, steady=False, compared=False
        )
    return rows.join(pd.concat(parts))


def best_percent_of_peak(run: Run) -> pd.Series[float]:
    """For each rank, from the long kernels that a healthy GPU runs at 80% of the pins or more."""
    cases = run.cases
    streams = cases["benchmark"].isin(["sum", "dot", "memory"]) & cases["impl"].isin(
        ["cuda", "cub", "cublas"]
    )
    rows = with_rates(run, of_cases(run, streams & is_steady(cases) & (cases["bytes"] >= 1 << 28)))
    # Our sum and dot add in doubles, which on many models are slower than the memory.
    facts = joined(run, rows, ["benchmark", "impl", "fp32_per_fp64"])
    in_doubles = (facts["impl"] == "cuda") & (facts["benchmark"] != "memory")
    rows = rows[~(in_doubles & (facts["fp32_per_fp64"] > 4))]
    best = rows.groupby("rank")["percent_of_peak"].max().reindex(run.ranks.index)
    return best.where(run.ranks["shared"] == 0)


def slow_links(run: Run) -> pd.DataFrame:
    """`node`, `kind`, `verdict`, `excess` and `partners` for each node that is slow with every one
    of its partners. A healthy node has a good round, whoever else it met."""
    rows = of_cases(run, run.cases["role"] == "link")
    rows = joined(run, rows[(rows["status"] == "ok") & (rows["median"] > 0)], ["node", "bytes"])
    found = []
    for size, of_kind in rows.groupby("bytes"):
        nodes = of_kind.groupby("node").agg(
            best=("median", "min"), low=("median_low", "min"), partners=("partner", "nunique")
        )
        if len(nodes) < FEWEST_PEERS:
            continue
        limits = LINK_LIMITS if size else NOISY_LIMITS
        centre, spread = centre_and_spread(np.log(nodes["best"].to_numpy()))
        nodes["excess"] = nodes["best"] / math.exp(centre) - 1
        slow = (nodes["excess"] >= max(limits.warn, math.expm1(STANDS_OUT * spread))) & (
            nodes["partners"] > 1
        )
        slow &= ~(nodes["low"] < math.exp(centre) * (1 + limits.warn / 2))
        # A run on the CPU back end is a rehearsal, and its times fail nothing.
        grave = (nodes["excess"] >= limits.fail) & has_gpus(run)
        found.append(
            nodes.assign(
                kind="bandwidth" if size else "latency", verdict=np.where(grave, "fail", "warn")
            )[slow].reset_index()
        )
    columns = ["node", "kind", "verdict", "excess", "partners"]
    return (
        pd.concat(found)[columns].drop_duplicates("node", keep="last")
        if found
        else pd.DataFrame(columns=columns)
    )
