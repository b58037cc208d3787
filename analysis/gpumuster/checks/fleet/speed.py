"""Holds each GPU's own times against GPUs of its model, in the run and in a baseline."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.conditions import resource_behind
from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import Note, Outcome, Part, Passed, Symptom
from gpumuster.checks.outliers import worst_of_each
from gpumuster.checks.timings import is_steady
from gpumuster.file.results import Run


def check(facts: Facts) -> Iterator[Outcome]:
    assessed = facts.assessed
    yield from _symptoms(facts)
    # A noisy case can only warn, and so passes nothing but itself.
    counts = assessed["compared"] & assessed["steady"]

    def parts_in(is_held: pd.Series[bool], test: str) -> list[Part]:
        is_fair = assessed["steady"] | ~is_steady(facts.run.cases).to_numpy()[assessed["case"]]
        rows = assessed.loc[is_held & assessed["compared"] & is_fair, ["rank", "case"]]
        return facts.parts_in(rows, test)

    yield Passed(
        facts.parts_of(assessed["rank"][counts & assessed["in_baseline"]]),
        "the baseline's GPUs of its model",
        parts_in=partial(parts_in, assessed["in_baseline"]),
    )
    yield Passed(
        facts.parts_of(assessed["rank"][counts]),
        "GPUs of the same model",
        figures=_margins(facts.run, assessed.loc[counts, ["case", "fails_from"]]),
        parts_in=partial(parts_in, assessed["compared"]),
        among_peers=True,
    )
    if facts.baseline and facts.is_baseline_asked:
        yield from map(Note, _baseline_notes(facts.run, assessed))


def _margins(run: Run, rows: pd.DataFrame) -> list[str]:
    """A fault slows all the work on its resource, so the most telling case counts."""
    of_case = rows.groupby("case")["fails_from"].max()
    least = of_case.groupby(run.cases["resource"]).min().reindex(["compute", "memory"]).dropna()
    return [
        f"against GPUs of its model, a GPU {percent!s}% slower in {' or '.join(alike.index)} "
        "would have failed"
        for percent, alike in least.groupby(np.ceil(100 * least.to_numpy() - 0.01).astype(int))
    ]


def _symptoms(facts: Facts) -> Iterator[Symptom]:
    """For each GPU, its worst case on each resource."""
    rows = facts.assessed[facts.assessed["verdict"].isin(["warn", "fail"])]
    if rows.empty:
        return
    resources, cases = resource_behind(facts.run.cases), text.records(facts.run.cases)
    for resource, slow in rows.groupby(resources.to_numpy()[rows["case"]]):
        tests = defaultdict(set)
        for rank, case in zip(slow["rank"], slow["case"], strict=True):
            tests[rank].add(facts.tests[case])
        for row in text.records(worst_of_each(slow, "rank")):
            yield facts.conditions.slowness(
                row["rank"],
                str(resource),
                row["verdict"],
                _comparison(row, cases[row["case"]]),
                row["excess"],
                text.title(cases[row["case"]]),
                not row["by_baseline"],
                tests[row["rank"]],
            )


def _comparison(row: dict[str, Any], case: dict[str, Any]) -> str:
    time = row["typical"] * (1 + row["excess"])
    twice = "" if math.isnan(row["retest"]) else ", measured twice"
    others = "the baseline's GPUs" if row["by_baseline"] else "GPUs of the same model"
    others = others if case["where"] == "gpu" else "the other ranks"
    return (
        f"runs at {text.speed_share(row['excess'])} of the speed of {others} in {text.title(case)} "
        f"({text.pace(case, time)} against {text.pace(case, row['typical'])}{twice})"
    )


def _baseline_notes(run: Run, assessed: pd.DataFrame) -> list[str]:
    steady = assessed[["rank", "case", "in_baseline"]][assessed["steady"]]
    left_out = steady[~steady["in_baseline"]]
    models = run.ranks["gpu_model"].to_numpy()[left_out["rank"]]
    benchmarks = pd.Series(run.cases["benchmark"].to_numpy()[left_out["case"]])
    return [
        f"the baseline has nothing like this run's {model} in {', '.join(names.unique())}: "
        "another model, host, suite, options or release"
        for model, names in benchmarks.groupby(models)
    ]
