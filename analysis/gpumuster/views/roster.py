"""The GPUs that a cluster now has, whether or not they were tested."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumuster import text
from gpumuster.file.results import Run
from gpumuster.verdict.superseded import is_latest

TEXTS = ["node", "gpu_uuid", "gpu_model", "pci_address", "serial", "vbios", "driver"]
NO_RANK = -1


def roster_of(run: Run) -> pd.DataFrame:
    """A row for each GPU as its latest run found it, and for each rank that has none. A GPU or a
    node that no rank took has the `rank` NO_RANK. They are in the order of nodes and slots."""
    ranks = run.ranks
    if len(run.start_times) > 1:
        order = np.unique(run.start_times, return_inverse=True)[1][run.jobs]
        ranks = ranks.assign(order=order).sort_values("order", kind="stable")
        is_last_on_node = ranks["order"] == ranks.groupby("node")["order"].transform("max")
        in_its_slot = is_latest(run, ranks["rank"], np.zeros(len(ranks), object))
        ranks = ranks[np.where(ranks["gpu_uuid"] == "", is_last_on_node, in_its_slot)]
    ranks = ranks[(ranks["gpu_uuid"] == "") | ~ranks["gpu_uuid"].duplicated(keep="last")]
    rows: pd.DataFrame = ranks[[*TEXTS, "gpu_index", "rank"]]
    if untested := _untested(run):
        blank = {**dict.fromkeys(TEXTS, ""), "gpu_index": np.nan, "rank": NO_RANK}
        rows = pd.concat([rows, pd.DataFrame([{**blank, **each} for each in untested])])
    places = {node: place for place, node in enumerate(text.in_natural_order(set(rows["node"])))}
    rows = rows.assign(place=rows["node"].map(places), is_untested=rows["rank"] == NO_RANK)
    rows = rows.sort_values(["place", "is_untested", "gpu_index", "pci_address", "rank"])
    return rows.drop(columns=["place", "is_untested"]).reset_index(drop=True)


def _untested(run: Run) -> list[dict[str, str]]:
    tested = {"", *run.ranks["gpu_uuid"].tolist()}
    gpus = {
        uuid: node
        for node, listed in zip(run.nodes["node"], run.nodes["untested"], strict=True)
        for uuid in listed.split(",")
        if uuid not in tested
    }
    nodes = set(run.nodes["node"]) - {"", *run.ranks["node"].tolist(), *gpus.values()}
    return [
        *({"node": node, "gpu_uuid": uuid} for uuid, node in gpus.items()),
        *({"node": node} for node in nodes),
    ]


def rows_of_ranks(run: Run, roster: pd.DataFrame) -> NDArray[np.intp]:
    """For each rank of the run, the label of its row in the roster, or -1."""
    labels = roster.index.to_series()
    has_gpu = roster["gpu_uuid"] != ""
    by_uuid = labels[has_gpu].set_axis(roster["gpu_uuid"][has_gpu]).reindex(run.ranks["gpu_uuid"])
    is_bare = ~has_gpu & (roster["rank"] != NO_RANK)
    by_rank = labels[is_bare].set_axis(roster["rank"][is_bare]).reindex(run.ranks["rank"])
    found = np.fmax(by_uuid.to_numpy(float), by_rank.to_numpy(float))
    return np.asarray(np.nan_to_num(found, nan=-1), np.intp)


def place_in_node(row: dict[str, Any]) -> str:
    """As "GPU 3", or whatever else tells a row from the others of its node."""
    if row["gpu_uuid"]:
        return text.short_gpu_name(row) or row["gpu_uuid"][:12]
    return "" if row["rank"] == NO_RANK else f"rank {row['rank']}"
