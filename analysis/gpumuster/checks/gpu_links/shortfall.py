"""What copies and collectives that are held against their machine's figures have in common."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.conditions import Conditions
from gpumuster.checks.outcomes import Part, Symptom
from gpumuster.machine.figure import Figure, margin_text
from gpumuster.machine.rules import RULES

CODES = RULES["between_gpus"]["causes"]


def figure_columns(figures: list[Figure], rows: pd.DataFrame) -> pd.DataFrame:
    """`rows` have a `rate`, and the `best` that its samples allow. They gain each one's figure, its
    `share` of that and its `level`, which is empty for a pass."""
    cells = {
        figure: (figure.rate, figure.basis, figure.says, figure.limit("warn"), figure.limit("fail"))
        for figure in set(figures)
    }
    names = ["expected", "basis", "says", "warn", "fail"]
    rows = rows.join(pd.DataFrame([cells[each] for each in figures], rows.index, names))
    rows = rows[rows["expected"] > 0]
    best = np.fmax(rows["rate"], rows["best"])
    return rows.assign(
        share=rows["rate"] / rows["expected"],
        level=np.select([best < rows["fail"], best < rows["warn"]], ["fail", "warn"], ""),
    )


def size_text(size: float) -> str:
    unit, name = (1 << 30, "GiB") if size >= 0.999 * (1 << 30) else (1 << 20, "MiB")
    return f"{text.figure(size / unit)} {name}"


def held_text(row: Mapping[str, Any]) -> str:
    """As "212 GB/s, 46% of the 465 that 18 NVLinks of 25 GB/s with NVLS allow"."""
    rate, expected = (text.figure(row[name] / 1e9) for name in ("rate", "expected"))
    return f"{rate} GB/s, {row['share']:.0%} of the {expected} {row['says']}"


def figure_lines(rows: pd.DataFrame) -> Iterator[str]:
    """For each `model`, `title` and limiting link: the median, and the slowest of several."""
    for (model, title, _), alike in rows.groupby(["model", "title", "says"], sort=False):
        alike = alike.sort_values("rate")
        middle, fastest = text.records(alike.iloc[[(len(alike) - 1) // 2, -1]])
        slowest = f"; the slowest has {text.figure(alike['rate'].min() / 1e9)} GB/s"
        yield (
            f"{model}, {title}: {held_text(middle)}{slowest * (len(alike) > 1)}; "
            f"{margin_text(fastest['rate'], fastest['fail'], fastest['basis'])}"
        )


def of_gpu(conditions: Conditions, rank: int, what: str, row: Mapping[str, Any]) -> Symptom:
    code, why = conditions.explain(rank, "gpu-link")
    return Symptom(
        conditions.parts[rank],
        row["level"],
        code,
        f"{what}; {why}",
        1 / row["share"] - 1,
        row["title"],
        ranks=frozenset({rank}),
        tests=frozenset({row["test"]}),
    )


def of_node(
    conditions: Conditions, ranks: frozenset[int], what: str, row: Mapping[str, Any]
) -> list[Symptom]:
    """The node's, unless some of those GPUs show what slows their links."""
    unexplained = RULES["resources"]["gpu-link"]["cause"]
    if showing := [
        each for each in ranks if conditions.explain(each, "gpu-link")[0] != unexplained
    ]:
        return [of_gpu(conditions, rank, f"is among GPUs where {what}", row) for rank in showing]
    return [
        Symptom(
            Part.of_node(conditions.parts[min(ranks)].node),
            row["level"],
            CODES["node"]["slow"],
            what,
            1 / row["share"] - 1,
            row["title"],
            ranks=ranks,
            tests=frozenset({row["test"]}),
        )
    ]
