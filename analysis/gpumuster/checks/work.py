"""Names for what a run did, by which a later run is seen to have repeated it."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumuster.checks.outcomes import Part
from gpumuster.checks.wiring import gpu_counts
from gpumuster.file.results import Run

# With a number, the test that a node shows so many GPUs.
GPU_COUNT = "GPUs: "


def test_names(cases: pd.DataFrame) -> list[str]:
    """A case without its size, length and revision, which differ between suites and releases."""
    variants = cases["variant"].where(cases["sustained"] != 1, "")
    parts = cases["benchmark"], variants, cases["impl"], cases["dtype"], cases["metric"]
    return [" ".join(filter(None, words)) for words in zip(*parts, strict=True)]


def cases_named(cases: pd.DataFrame, name: str) -> NDArray[np.bool_]:
    """Those of that test or benchmark."""
    return np.asarray((np.array(test_names(cases), object) == name) | (cases["benchmark"] == name))


def nodes_showing(run: Run, test: str) -> list[Part]:
    """Those that have started, and pass that test of `GPU_COUNT`."""
    started = run.ranks["node"][run.ranks["status"] == "ok"].unique()
    counts = gpu_counts(run).reindex(started).fillna(0)
    return list(map(Part.of_node, counts.index[counts >= int(test.removeprefix(GPU_COUNT))]))
