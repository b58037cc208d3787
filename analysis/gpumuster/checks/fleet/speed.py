"""Holds each GPU's own times against GPUs of its model, in the run and in a baseline."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from gpumuster import text
from gpumuster.checks.conditions import Conditions, resource_behind
from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import Note, Outcome, Passed, Symptom
from gpumuster.checks.outliers import worst_of_each
from gpumuster.file.errors import UnlikeBaselineError
from gpumuster.file.results import Run


def check(facts: Facts) -> Iterator[Outcome]:
    assessed = facts.assessed
    yield from _symptoms(facts.run, facts.conditions, assessed)
    # A noisy case can only warn, and so clears nothing.
    counts = assessed["compared"] & assessed["steady"]
    by_baseline = counts & assessed["in_baseline"]
    yield Passed(facts.parts_of(assessed["rank"][by_baseline]), "the baseline's GPUs of its model")
    yield Passed(facts.parts_of(assessed["rank"][counts]), "GPUs of the same model")
    if facts.baseline:
        yield from map(Note, _baseline_notes(facts.run, assessed))


def _symptoms(run: Run, conditions: Conditions, assessed: pd.DataFrame) -> list[Symptom]:
    """For each GPU, its worst case on each resource."""
    rows = assessed[assessed["verdict"].isin(["warn", "fail"])]
    resources, titles = resource_behind(run.cases), text.titles(run.cases)
    cases = text.records(run.cases)
    return [
        conditions.slowness(
            row["rank"],
            str(resource),
            row["verdict"],
            _comparison(row, cases[row["case"]]),
            row["excess"],
            titles[row["case"]],
            stands_out=not row["by_baseline"],
        )
        for resource, slow in rows.groupby(resources.to_numpy()[rows["case"]])
        for row in text.records(worst_of_each(slow, "rank"))
    ]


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
    """Refuses a baseline that holds nothing, so that a pass never seems to rest on one."""
    steady = assessed[["rank", "case", "in_baseline"]][assessed["steady"]]
    if len(steady) and not steady["in_baseline"].any():
        raise UnlikeBaselineError
    left_out = steady[~steady["in_baseline"]]
    models = run.ranks["gpu_model"].to_numpy()[left_out["rank"]]
    benchmarks = pd.Series(run.cases["benchmark"].to_numpy()[left_out["case"]])
    return [
        f"the baseline has nothing like this run's {model} in {', '.join(names.unique())}: "
        "another model, host, suite, options or release"
        for model, names in benchmarks.groupby(models)
    ]
