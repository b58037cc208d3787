"""What ran for how long."""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.soak import soaked_seconds
from gpumuster.checks.timings import has_gpus
from gpumuster.file.results import Run
from gpumuster.file.schema import CASE_KEY
from gpumuster.machine.rates import case_batches, of_cases
from gpumuster.views.roster import rows_of_ranks
from gpumuster.views.table import Table

# A benchmark that is not here goes by its name alone.
WORK = {
    "startup": "CUDA start-up and reset",
    "launch": "kernel launches",
    "sync": "waiting for a kernel",
    "sum": "vector sums",
    "dot": "dot products",
    "scan": "prefix sums",
    "texture": "texture filtering",
    "constant": "constant memory",
    "memory": "GPU memory test",
    "transfer": "copies to and from the host",
    "compute": "GEMM",
    "sm": "test of every SM",
    "overlap": "GEMM beside copies or NCCL",
    "pulse": "pulsed power load",
    "host-memory": "host memory bandwidth",
    "allreduce": "MPI allreduce",
    "nccl": "NCCL collectives",
    "pairs": "copies between GPUs",
    "link": "network ports and switches",
    "scaling": "dot product on 1 to all ranks",
}


def length_text(seconds: float) -> str:
    """Rounded down from a minute on, so that it never claims more than ran."""
    if math.isnan(seconds):
        return "-"
    if seconds < 60:
        return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:.1f} s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def duration_table(run: Run, roster: pd.DataFrame, jobs: Collection[int]) -> Table:
    """A row for each benchmark, over all those of the merged runs, and one for all of them.
    A soak has rows of its own."""
    cases, rows_of = run.cases, rows_of_ranks(run, roster)
    rows_of[~np.isin(run.jobs, list(jobs))] = -1
    # A case's metrics are timed together, and so share one interval.
    work = [cases[name] for name in CASE_KEY if name != "metric"]
    is_first = cases["metric"] == cases["metric"].groupby(work).transform("first")
    is_first &= cases["role"] != "audit"
    if has_gpus(run):
        is_first &= (cases["where"] == "gpu") | (cases["backend"] == "")
    in_soak, rows = cases["role"] == "soak", []
    for stage, is_of_stage in (("suite", ~in_soak), ("soak", in_soak)):
        of_all, said = [], [stage] * bool(in_soak.any())
        for name in cases["benchmark"][is_first & is_of_stage].unique():
            chosen = is_first & is_of_stage & (cases["benchmark"] == name)
            of_all.append(_total([_sums(run, own, rows_of) for own in case_batches(run, chosen)]))
            rows.append([*said, name, WORK.get(name, ""), *_cells(of_all[-1], roster)])
        if len(of_all) > 1:
            rows.append([*said, "all", "", *_cells(_total(of_all), roster)])
    header = ["benchmark", "work", "nodes", "ranks", "shortest", "median", "longest", "outcome"]
    header = ["stage"] * bool(in_soak.any()) + header
    return Table(header, rows, "rrrrrw".rjust(len(header), "l"))


def soak_sentence(run: Run, roster: pd.DataFrame) -> str:
    """As the contract counts it: each GPU's longest soak, with the pauses between its cases."""
    gpus = roster.index[roster["gpu_uuid"] != ""]
    seconds = soaked_seconds(run).groupby(rows_of_ranks(run, roster)).max()
    seconds = seconds.reindex(gpus, fill_value=0)
    if (soaked := seconds[seconds > 0]).empty:
        return ""
    lengths = " to ".join(dict.fromkeys(map(length_text, (soaked.min(), soaked.max()))))
    return f"The soak lasted {lengths}, on {len(soaked)} of {text.plural(len(gpus), 'GPU')}."


def _total(sums: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(sums).groupby(level=0).sum(min_count=1)


def _sums(run: Run, chosen: pd.Series[bool], rows_of: np.typing.NDArray[np.intp]) -> pd.DataFrame:
    """For each row of the roster that took part."""
    rows = of_cases(run, chosen, ["rank", "status", "started", "ended"])
    rows = rows[(rows["status"] != "skipped") & (rows_of[rows["rank"]] >= 0)]
    is_ok = rows["status"] == "ok"
    # A rank that drives several ports at once has a row for each.
    counts = is_ok & ~rows.duplicated(["rank", "status", "started"])
    seconds = (rows["ended"] - rows["started"]).where(counts).mask(~is_ok, 0)
    sums = pd.DataFrame({"seconds": seconds, "failures": ~is_ok})
    return sums.groupby(rows_of[rows["rank"]]).sum(min_count=1)


def _cells(own: pd.DataFrame, roster: pd.DataFrame) -> list[str]:
    nodes, failed = roster["node"][own.index], own["failures"] > 0
    outcome = "not run" if own.empty else "no errors"
    if failed.any():
        outcome = f"went wrong on {text.plural(nodes[failed].nunique(), 'node')}"
    seconds = own["seconds"].dropna()
    lengths = map(length_text, (seconds.min(), seconds.median(), seconds.max()))
    return [str(nodes.nunique()), str(len(own)), *lengths, outcome]
