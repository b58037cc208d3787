"""Holds each GPU's own times against like GPUs, of the same run or of a baseline."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumuster.checks.conditions import Conditions, resource_behind
from gpumuster.checks.outliers import FEWEST_PEERS, VERDICT_TYPE, VERDICTS, assess
from gpumuster.checks.peers import Limits, limits_for
from gpumuster.file.columns import Columns, columns_of, frame_of
from gpumuster.file.results import Floats, Run
from gpumuster.file.schema import CASE_KEY
from gpumuster.machine.rates import in_cases
from gpumuster.machine.rules import RULES

# A case's key, a model and, for work that crosses the host, the kind of host and link.
Likeness = tuple[str, str, str]
TIME_COLUMNS = [
    "case",
    "first_sample",
    "median",
    "median_high",
    "median_low",
    "rank",
    "sample_count",
    "spread",
]


def has_gpus(run: Run) -> bool:
    return bool((run.ranks["gpu_uuid"] != "").any())


def is_steady(cases: pd.DataFrame) -> pd.Series[bool]:
    return (cases["role"] == "work") & (cases["where"] == "gpu")


def case_keys(cases: pd.DataFrame, across_libraries: bool = False) -> list[str]:
    """Equal for the same work. Only `compare` is there to show what another library has changed."""
    names = [*CASE_KEY, "revision", *([] if across_libraries else ["library"])]
    keys = zip(*(cases[name].tolist() for name in names), strict=True)
    return ["|".join(map(str, key)) for key in keys]


def own_times(run: Run, ran_hot: Sequence[int] = ()) -> pd.DataFrame:
    """The sound first attempts at what a rank does by itself, each with its `retest`. A retest
    that a rest or a shorter load has made easier does not count."""
    cases = run.cases
    own = cases["role"].isin(["work", "latency"]) & ~cases["metric"].isin(["wait", "allreduce"])
    own &= (cases["unit"] == "s") & (cases["where"] == ("gpu" if has_gpus(run) else "host"))
    wanted = in_cases(run, own) & (run.outcomes["status"] == "ok").to_numpy()
    wanted &= (run.ranks["shared"] == 0).to_numpy()[run.outcomes["rank"].to_numpy()]
    firsts, later = _attempts(run, wanted)
    rows = run.read("results", TIME_COLUMNS, firsts).copy(deep=False)
    # Whatever else uses the host's memory makes a copy's speed wander, so its samples are not
    # independent and say less about its median than their number suggests.
    is_copy = (cases["resource"] == "host-link").to_numpy()
    wander = 2 * rows["spread"].where(is_copy[rows["case"]])
    rows["median_low"] = np.fmin(rows["median_low"], (rows["median"] - wander).clip(lower=0))
    rows["median_high"] = np.fmax(rows["median_high"], rows["median"] + wander)

    again = run.read("results", TIME_COLUMNS, later)
    again = again[is_copy[again["case"]] | ~again["rank"].isin(ran_hot)]
    retests = again.groupby(["rank", "case"]).agg(
        retest=("median", "min"), retest_samples=("sample_count", "max")
    )
    retested = rows[rows["rank"].isin(again["rank"])].join(retests, on=["rank", "case"])
    is_series = cases["sustained"].to_numpy()[retested["case"]] == 1
    is_shorter = is_series & (2 * retested["retest_samples"] < retested["sample_count"])
    retest = np.full(len(rows), math.nan)
    retest[rows["rank"].isin(again["rank"])] = retested["retest"].mask(is_shorter)
    rows["retest"] = retest
    return rows


def _attempts(run: Run, wanted: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which of the wanted results have a time from a first attempt, and which from a later one."""
    rows = run.read("results", ["attempt", "median"], wanted)
    timed = rows["median"].between(0, math.inf, inclusive="neither")
    firsts, later = wanted.copy(), wanted.copy()
    firsts[wanted] = timed & (rows["attempt"] == 1)
    later[wanted] = timed & (rows["attempt"] > 1)
    return firsts, later


def times_to_judge(run: Run, conditions: Conditions) -> pd.DataFrame:
    """`own_times`, less what the launcher slowed by binding a rank far from its GPU."""
    rows = own_times(run, conditions.ran_hot())
    crosses_host = resource_behind(run.cases).isin(["host", "host-link"]).to_numpy()
    is_far = (run.ranks["placement"] == "far").to_numpy()
    is_slowed = crosses_host[rows["case"]] & is_far[rows["rank"]]
    return rows[~is_slowed] if is_slowed.any() else rows


def _hosts(conditions: Conditions) -> list[str]:
    gpus = conditions.gpus
    # To the nearest power of two, so that a missing module does not make a host a kind of its own.
    sizes = np.log2(gpus["host_memory_bytes"].clip(lower=1)).round()
    facts = zip(
        gpus["cpu_model"], gpus["host_kind"], sizes, gpus["host_path_bandwidth"], strict=True
    )
    links = zip(gpus["pcie_width"], gpus["pcie_generation"], strict=True)
    return [
        str((*fact, any(each.code == "wiring" for each in conditions.of_rank(rank)) and link))
        for rank, (fact, link) in enumerate(zip(facts, links, strict=True))
    ]


def like_groups(
    run: Run, conditions: Conditions, rows: pd.DataFrame
) -> Iterator[tuple[Likeness, NDArray[np.intp], Columns]]:
    """Each group's places in `rows`, and those rows."""
    keys, columns = case_keys(run.cases), columns_of(rows)
    crosses_host = resource_behind(run.cases).isin(["host", "host-link"]).tolist()
    model, models = pd.factorize(run.ranks["gpu_model"].to_numpy())
    host, hosts = pd.factorize(np.array(_hosts(conditions), dtype=object))
    counts = np.bincount(rows["case"])
    order = np.argsort(rows["case"].to_numpy(np.min_scalar_type(len(counts))), kind="stable")
    # A case at a time, since grouping all rows at once would copy them all.
    by_case = np.split(order, np.cumsum(counts)[:-1])
    for case in np.flatnonzero(counts):
        ranks = columns["rank"][by_case[case]]
        kinds = model[ranks] * len(hosts) + host[ranks] * crosses_host[case]
        for kind in np.unique(kinds):
            places = by_case[case][kinds == kind]
            rank = columns["rank"][places[0]]
            likeness = keys[case], models[model[rank]], hosts[host[rank]] * crosses_host[case]
            yield likeness, places, {name: values[places] for name, values in columns.items()}


def baseline_times(baseline: Run) -> dict[Likeness, Floats]:
    conditions = Conditions(baseline)
    groups = like_groups(baseline, conditions, times_to_judge(baseline, conditions))
    return {likeness: np.fmin(peers["median"], peers["retest"]) for likeness, _, peers in groups}


def least_delays(run: Run, rows: pd.DataFrame) -> Floats:
    return _least_delays((run.ranks["host_kind"] == "physical").to_numpy(), columns_of(rows))


def _least_delays(is_physical: NDArray[np.bool_], rows: Columns) -> Floats:
    rule = RULES["latencies"]
    # A handful of samples can all have waited for a core.
    return np.select(
        [rows["sample_count"] < rule["few_samples"], is_physical[rows["rank"]]],
        [rule["least_delay_seconds_in_few_samples"], rule["least_delay_seconds"]],
        rule["least_delay_seconds_unless_bare_metal"],
    )


def against_peers(
    run: Run,
    conditions: Conditions,
    rows: pd.DataFrame,
    limits: Limits,
    earlier: dict[Likeness, Floats],
) -> pd.DataFrame:
    """`rows`, each with its assessment against the run's like GPUs. Where the `earlier` times of a
    baseline give a worse one, or the only one, it is that, and `by_baseline` says so."""
    steady, resources = is_steady(run.cases).tolist(), resource_behind(run.cases).tolist()
    is_physical = (run.ranks["host_kind"] == "physical").to_numpy()
    found: Columns = {
        "verdict": np.zeros(len(rows), np.int8),
        **{name: np.full(len(rows), math.nan) for name in ("excess", "typical")},
        "fails_from": np.full(len(rows), math.nan, np.float32),
        **{
            name: np.zeros(len(rows), bool)
            for name in ("steady", "compared", "by_baseline", "in_baseline")
        },
    }
    for likeness, places, peers in like_groups(run, conditions, rows):
        case = peers["case"][0]
        own_limits = limits_for(resources[case], limits) if steady[case] else None
        peers["least_delay"] = _least_delays(is_physical, peers)
        held = partial(assess, peers, run.samples_of, own_limits, len(rows))
        part = held(fewest_peers=2 if own_limits else FEWEST_PEERS)
        part["verdict"][~part["compared"]] = VERDICTS.index("pass")
        found["in_baseline"][places] = likeness in earlier
        # A latency of one or two hosts says little about a third's.
        if len(earlier.get(likeness, ())) >= (1 if own_limits else FEWEST_PEERS):
            other = held(standard=earlier[likeness])
            worse = (other["verdict"] > part["verdict"]) | ~part["compared"]
            part = {name: np.where(worse, other[name], own) for name, own in part.items()}
            found["by_baseline"][places] = worse
        for name, values in part.items():
            found[name][places] = values
    assessed = frame_of(columns_of(rows) | found, rows.index)
    assessed["verdict"] = pd.Categorical.from_codes(found["verdict"], dtype=VERDICT_TYPE)
    return assessed
