"""Tells a link that is built narrow from one that has trained low. src/health/observed.cpp does the
same."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.outcomes import Part
from gpumuster.file.results import Run
from gpumuster.machine.rules import CAUSES, is_card, nvlinks_built

READING_OF = {
    "narrow-link": "pcie_width",
    "link-generation": "pcie_generation",
    "nvlink-down": "nvlinks_up",
}
LIKE = ["gpu_model", "cpu_model"]


def gpus_of(run: Run) -> pd.DataFrame:
    """`run.ranks`, with the highest temperature and the best link that each showed under load."""
    highest = run.highest_readings(["temperature_c", "pcie_width", "pcie_generation"])
    return run.ranks.join(highest).assign(was_read=run.ranks["rank"].isin(highest.index))


def gpu_counts(run: Run) -> pd.Series[float]:
    """For each node, the most GPUs that its driver or CUDA showed."""
    gpus = run.ranks[run.ranks["gpu_uuid"] != ""].groupby("node")
    seen = run.nodes.groupby("node")["gpus_seen"].max()
    counts = [gpus["gpu_uuid"].nunique(), gpus["gpus_in_node"].max(), seen]
    return pd.concat(counts, axis=1).astype(float).max(axis=1)


class Wiring:
    """What the machine states of itself decides. Where it states nothing, the best link among like
    GPUs shows what they can do."""

    def __init__(self, run: Run, baseline: Run | None) -> None:
        self._run, self._baseline = run, baseline

    @cached_property
    def _gpus(self) -> dict[str, dict[str, Any]]:
        columns = ["gpu_uuid", *LIKE, "slot_max_width", "slot_max_generation"]
        return {gpu["gpu_uuid"]: gpu for gpu in text.records(self._run.ranks[columns])}

    @cached_property
    def _best(self) -> dict[Any, Any]:
        fleet = pd.concat(gpus_of(run) for run in filter(None, (self._run, self._baseline)))
        return fleet.groupby(LIKE)[list(READING_OF.values())].max().to_dict("index")

    @cached_property
    def _counts(self) -> pd.Series[float]:
        return gpu_counts(self._run)

    def explains(self, row: dict[str, Any], part: Part) -> bool:
        gpu, like = self._gpus[part.name], CAUSES[row["cause"]].wired_like
        if like != "nvlinks":
            built = gpu[like]
        elif row["value"] == 0:
            # A GPU by itself has nothing to link to, and a card may have no bridge.
            return bool(self._counts[part.node] < 2) or is_card(part.model)
        else:
            listed = np.nan if is_card(part.model) else row["reference"]
            built = np.fmin(nvlinks_built(part.model), listed)
        if np.isnan(built):
            built = self._best[gpu["gpu_model"], gpu["cpu_model"]][READING_OF[row["cause"]]]
        return not row["value"] < built
