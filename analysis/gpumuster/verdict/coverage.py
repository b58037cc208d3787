"""What a run tested, and what it did not."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from gpumuster import text
from gpumuster.file.results import Run


@dataclass(frozen=True)
class Coverage:
    """Of the job's nodes and GPUs. `gpus` is 0 for a run on the host."""

    gpus: int = 0
    gpus_tested: int = 0
    nodes: int = 0
    untested_nodes: tuple[str, ...] = ()
    partly_tested_nodes: tuple[str, ...] = ()

    @property
    def is_whole(self) -> bool:
        return not self.untested_nodes and not self.partly_tested_nodes

    def __str__(self) -> str:
        nodes = f"{self.nodes - len(self.untested_nodes)} of {text.plural(self.nodes, 'node')}"
        gpus = f"{self.gpus_tested} of {text.plural(self.gpus, 'GPU')} on " if self.gpus else ""
        return f"tested {gpus}{nodes}"


def coverage_of(run: Run, removed: Collection[str] = ()) -> Coverage:
    """A part counts as tested once it has a result, or has failed in the attempt. The `removed`
    GPUs have made way for others."""
    ranks, results = run.ranks[~run.ranks["gpu_uuid"].isin(removed)], run.outcomes
    tried = ranks["rank"].isin(results["rank"][results["status"] != "skipped"].unique())
    # Another tool's output covers what it holds.
    tested = ranks[tried | (ranks["tool"] != "") | ~ranks["status"].isin(["ok", "skipped"])]
    nodes = {*run.nodes["node"], *ranks["node"]} - {""}
    with_gpu = ranks[ranks["gpu_uuid"] != ""]
    gpus = pd.Series(dtype=float)
    if len(with_gpu) or not (run.cases["where"] == "host").all():
        stated = run.nodes.groupby("node")[["gpus_allocated", "gpus_expected", "gpus_seen"]].max()
        counts = [stated, with_gpu.groupby("node")["gpu_uuid"].nunique()]
        gpus = pd.concat(counts, axis=1).astype(float).max(axis=1)
    done = tested[tested["gpu_uuid"] != ""].groupby("node")["gpu_uuid"].nunique()
    short = set(gpus.index[done.reindex(gpus.index, fill_value=0) < gpus])
    return Coverage(
        int(gpus.sum()),
        int(done.sum()),
        len(nodes),
        tuple(text.in_natural_order(nodes - set(tested["node"]))),
        tuple(text.in_natural_order(short & set(tested["node"]))),
    )
