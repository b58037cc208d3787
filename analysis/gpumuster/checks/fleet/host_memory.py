"""Holds the bandwidth of each NUMA node against all others of like hosts, its own included."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import Outcome, Part, Passed, Symptom
from gpumuster.file.results import Run
from gpumuster.machine.rates import joined, of_cases
from gpumuster.machine.rules import RULES

RULE = RULES["host_memory"]
AGAINST = "the same processor elsewhere"
# `answer` is the number of cores that read.
LIKE = ["cpu_model", "gpu_model", "size", "answer", "bytes"]


def _numa_rates(run: Run) -> pd.DataFrame:
    """With the `rate` of each row's fastest samples, since whatever else runs only lowers it."""
    rows = of_cases(run, (run.cases["part"] != "") & (run.cases["resource"] == "host"))
    rows = rows[(rows["status"] == "ok") & (rows["median"] > 0)]
    facts = ["node", "hostname", "cpu_model", "gpu_model", "host_kind", "host_memory_bytes"]
    rows = joined(run, rows, ["bytes", *facts])
    return rows.assign(
        rate=rows["bytes"] / np.fmin(rows["median_low"], rows["median"]),
        size=np.log2(rows["host_memory_bytes"].fillna(1)).round(),
    )


def check(facts: Facts) -> Iterator[Outcome]:
    rates, baseline = _numa_rates(facts.run), facts.baseline
    yield Passed([], AGAINST, figures=_figures(rates))
    # A virtual machine shares its memory's channels with others, and so do "nodes" of one host.
    is_alone = rates.groupby("hostname")["node"].transform("nunique") == 1
    rates = rates[(rates["host_kind"] != "virtual") & is_alone].assign(judged=True)
    if baseline:
        rates = pd.concat([rates, _numa_rates(baseline).assign(judged=False)])
    for _, like in rates.groupby(LIKE):
        if len(like) > 1:
            yield Passed(
                list(map(Part.of_node, like["node"][like["judged"]])),
                AGAINST,
                among_peers=bool(like["judged"].all()),
            )
        usual = like["rate"].quantile(0.5, interpolation="higher")
        like = like.assign(excess=usual / like["rate"] - 1)
        for row in text.records(like[like["judged"] & (like["excess"] >= RULE["warn"])]):
            yield Symptom(
                Part.of_node(row["node"]),
                "fail" if row["excess"] >= RULE["fail"] else "warn",
                "slow-host-memory",
                f"its memory gives {row['rate'] / 1e9:.0f} GB/s ({row['message']}), "
                f"{row['rate'] / usual:.0%} of the {usual / 1e9:.0f} GB/s of the same "
                "processor elsewhere",
                row["excess"],
                stands_out=True,
            )


def _figures(rates: pd.DataFrame) -> list[str]:
    return [
        f"host memory: {like['rate'].median() / 1e9:.0f} GB/s for a NUMA node, read by "
        f"{like['answer'].iloc[0]:.0f} cores"
        + ("; not judged in a virtual machine" if (like["host_kind"] == "virtual").all() else "")
        for _, like in rates.groupby(LIKE)
    ]
