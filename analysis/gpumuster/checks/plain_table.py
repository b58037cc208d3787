"""The verdict's rule, for timings from anywhere."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumuster.checks.outliers import VERDICT_TYPE, Limits, assess, outside_interval, worst_of_each
from gpumuster.file.columns import columns_of, frame_of
from gpumuster.file.results import InputError, stretches

COLUMNS = ["node", "gpu_uuid", "gpu_model", "metric", "value"]

# A plain table has only a metric's name to say what it is.
NOISY_WORDS = {"startup", "launch", "sync", "latency", "enqueue", "context", "driver", "reset"}
TEAM_WORDS = {"wait", "allreduce"}
RATE_UNITS = r"(/s|[ _]per[ _]s)(ec|econd)?(?![a-z])|(?<![a-z])[mgt](bps|flops)(?![a-z])"

# What tools print where they have no name, and names that every node gives to a GPU of its own.
PLACEHOLDERS = ["", "n/a", "[n/a]", "nan", "none", "null", "unknown"]
DEVICE_NUMBER = r"(gpu|cuda|device)?\W?\d{1,2}"

Numbers = NDArray[np.intp]


def judge(table: pd.DataFrame, limits: Limits | None = None) -> pd.DataFrame:
    """Takes one row a sample: `node`, `gpu_uuid`, `gpu_model`, `metric`, and `value`, a time.

    Gives one row a GPU: `gpu_uuid`, `node`, `gpu_model`, `verdict`, and the `metric` that decided
    it with its `excess`, the share by which it took longer than GPUs of its model.
    A GPU is a `gpu_uuid` on a `node`, so GPUs may be numbered from 0 on every node. Values that are
    missing or not above zero are left out. A GPU with no others is `inconclusive`, and so is one
    that would pass with an infinite time, or has no model where others have one.

    A metric's name says what it is. One with the word `wait` or `allreduce` is left out. One with
    `startup`, `launch`, `sync`, `latency`, `enqueue`, `context`, `driver` or `reset` only warns.
    `InputError` is raised for one that is named as a rate, and for GPUs that are ambiguous.
    """
    if absent := [column for column in COLUMNS if column not in table]:
        raise InputError(f"the table lacks {', '.join(absent)}; it needs {', '.join(COLUMNS)}")
    if twice := [column for column in COLUMNS if table[column].ndim > 1]:
        raise InputError(f"the table has more than one column {twice[0]}; keep one")
    values = _times(table["value"])
    gpu, gpus, model = _gpus(table)
    metric, names = pd.factorize(table["metric"], use_na_sentinel=False)
    if rates := [name for name in names if re.search(RATE_UNITS, str(name).lower())]:
        raise InputError(
            f"the metric {rates[0]!r} is named as a rate, but `value` must be a time; "
            "give 1 / rate, under a name without the unit"
        )

    never_ended = gpus.index.isin(gpu[values == np.inf])
    usable = np.flatnonzero(np.isfinite(values) & (values > 0) & (model >= 0)[gpu])
    series = metric[usable] * len(gpus) + gpu[usable]
    order = np.argsort(values[usable])
    order = order[np.argsort(series[order], kind="stable")]
    values = values[usable][order]
    keys, starts, counts = np.unique(series[order], return_index=True, return_counts=True)
    rows = pd.DataFrame(
        {
            "gpu": keys % max(len(gpus), 1),
            "name": keys // max(len(gpus), 1),
            "start": starts,
            "sample_count": counts,
            "median": (values[starts + (counts - 1) // 2] + values[starts + counts // 2]) / 2,
            "median_low": values[starts + outside_interval(counts)],
            "retest": np.nan,
        }
    )
    rows["model"] = model[rows["gpu"]]

    def samples_of(some: pd.DataFrame) -> NDArray[np.float64]:
        return values[stretches(some["start"].to_numpy(), some["sample_count"].to_numpy())]

    parts = []
    for _, peers in rows.groupby(["name", "model"]):
        name = names[peers["name"].iloc[0]]
        words = set(re.split(r"[^a-z]+", str(name).lower().replace("start-up", "startup")))
        if not words & TEAM_WORDS:
            own_limits = None if words & NOISY_WORDS else limits or Limits()
            assessed = frame_of(assess(columns_of(peers), samples_of, own_limits, len(rows)))
            verdicts = pd.Categorical.from_codes(assessed["verdict"], dtype=VERDICT_TYPE)
            parts.append(
                assessed.assign(verdict=verdicts, gpu=peers["gpu"].to_numpy(), metric=name)
            )
    if not parts:
        return gpus.assign(verdict="inconclusive", metric=None, excess=np.nan)
    worst = (
        worst_of_each(pd.concat(parts, ignore_index=True), "gpu")
        .set_index("gpu")
        .reindex(gpus.index)
    )
    rulings = worst["verdict"].fillna("inconclusive").astype(str)
    return gpus.assign(
        verdict=rulings.mask(never_ended & (rulings == "pass"), "inconclusive"),
        metric=worst["metric"],
        excess=worst["excess"],
    )


def _times(column: pd.Series[Any]) -> NDArray[np.float64]:
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind in "bcM":
        raise InputError(f"`value` must hold lengths of time, not {column.dtype}")
    try:
        return pd.to_numeric(column).to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"`value` must hold numbers: {error}") from error


def _labels(column: pd.Series[Any]) -> tuple[Numbers, pd.Index[str]]:
    """Each row's number, or -1 for none, and the names. 0, 0.0, "0" and " 0" are one name."""
    codes, given = pd.factorize(column)
    texts = pd.Series([re.sub(r"^(\d+)\.0$", r"\1", str(x).strip()) for x in given], dtype=object)
    numbers, names = pd.factorize(texts.mask(texts.str.lower().isin(PLACEHOLDERS)))
    return np.append(numbers, -1)[codes], names


def _gpus(table: pd.DataFrame) -> tuple[Numbers, pd.DataFrame, Numbers]:
    """Each row's GPU, the table of GPUs, and each GPU's model, or -1 where it is not given."""
    name, names = _labels(table["gpu_uuid"])
    if (name < 0).any():
        raise InputError("some rows have no `gpu_uuid`; fill it in, or drop them")
    node, _ = _labels(table["node"])
    gpu, _ = pd.factorize((node + 1) * len(names) + name)
    first = np.unique(gpu, return_index=True)[1]
    gpus = table.iloc[first][["gpu_uuid", "node", "gpu_model"]].reset_index(drop=True)

    places = np.bincount(name[first])
    for nameless in name[first][node[first] < 0]:
        if places[nameless] > 1 or re.fullmatch(DEVICE_NUMBER, names[nameless].lower()):
            raise InputError(
                f"some rows of GPU {names[nameless]} have no `node`, so they may be of several "
                "GPUs; fill it in"
            )
    model, models = _labels(table["gpu_model"])
    if len(others := np.flatnonzero(model != model[first][gpu])):
        known = gpus.iloc[gpu[others[0]]]
        raise InputError(
            f"GPU {known['gpu_uuid']} of {known['node']} has the `gpu_model` {known['gpu_model']} "
            f"and also {table['gpu_model'].iloc[others[0]]}; give each GPU a `gpu_uuid` of its "
            "own, and one model"
        )
    # A table that names no model at all is taken to be of one.
    return gpu, gpus, model[first] if len(models) else np.zeros_like(first)
