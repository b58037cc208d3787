"""The verdict's rule, for timings from anywhere."""

from __future__ import annotations

import re
from functools import partial

import numpy as np
import pandas as pd

from gpumuster.outliers import Limits, assess, outside_interval, worst_of_each
from gpumuster.results import InputError, stretches

COLUMNS = ["node", "gpu_uuid", "gpu_model", "metric", "value"]

# A plain table has only a metric's name to say what it is.
NOISY_WORDS = {"startup", "launch", "sync", "latency", "enqueue", "context", "driver", "reset"}
TEAM_WORDS = {"wait", "allreduce"}


def judge(table: pd.DataFrame, limits: Limits | None = None) -> pd.DataFrame:
    """Takes one row a sample: `node`, `gpu_uuid`, `gpu_model`, `metric`, and `value`, a time.

    Gives one row a GPU: `gpu_uuid`, `node`, `gpu_model`, `verdict`, and the `metric` that decided
    it with its `excess`, the share by which it took longer than its like. Values that are missing
    or not above zero are left out, and a GPU with no others is `inconclusive`.
    """
    if absent := [column for column in COLUMNS if column not in table]:
        raise InputError(f"the table lacks {', '.join(absent)}; it needs {', '.join(COLUMNS)}")
    try:
        values = pd.to_numeric(table["value"]).to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"`value` must hold numbers: {error}") from error
    gpu, _ = pd.factorize(table["gpu_uuid"])
    if (gpu < 0).any():
        raise InputError("some rows have no `gpu_uuid`; fill it in, or drop them")
    gpus = table.iloc[np.unique(gpu, return_index=True)[1]][["gpu_uuid", "node", "gpu_model"]]
    gpus = gpus.reset_index(drop=True)
    metric, names = pd.factorize(table["metric"], use_na_sentinel=False)

    usable = np.flatnonzero(np.isfinite(values) & (values > 0))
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
    rows["model"] = pd.factorize(gpus["gpu_model"])[0][rows["gpu"]]

    parts = []
    for _, peers in rows.groupby(["name", "model"]):
        name = names[peers["name"].iloc[0]]
        words = set(re.split(r"[^a-z]+", str(name).lower().replace("start-up", "startup")))
        if not words & TEAM_WORDS:
            spans = stretches(peers["start"].to_numpy(), peers["sample_count"].to_numpy())
            own_limits = None if words & NOISY_WORDS else limits or Limits()
            assessed = assess(peers, partial(values.take, spans), own_limits, len(rows))
            parts.append(assessed.assign(gpu=peers["gpu"], metric=name))
    if not parts:
        return gpus.assign(verdict="inconclusive", metric=None, excess=np.nan)
    worst = worst_of_each(pd.concat(parts), "gpu").set_index("gpu").reindex(gpus.index)
    return gpus.assign(
        verdict=worst["verdict"].fillna("inconclusive").astype(str),
        metric=worst["metric"],
        excess=worst["excess"],
    )
