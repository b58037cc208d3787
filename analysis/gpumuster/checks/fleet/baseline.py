"""Says where a baseline that was asked for has run other work, and so has judged nothing."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import NotChecked, Outcome
from gpumuster.file.results import Run
from gpumuster.file.schema import CASE_KEY
from gpumuster.machine.rates import cases_with

RESOURCES = {"compute": "compute", "memory": "memory", "gpu-link": "links between GPUs"}


def _judged_cases(run: Run) -> pd.DataFrame:
    cases = cases_with(run, run.outcomes["status"] == "ok")
    largest = cases.groupby(["benchmark", "variant"])["bytes"].transform("max")
    is_link = (cases["resource"] == "gpu-link") & (cases["bytes"] == largest)
    return cases[(cases["rated"] == 1) | is_link]


def check(facts: Facts) -> Iterator[Outcome]:
    if not (facts.baseline and facts.is_baseline_asked):
        return
    both = _judged_cases(facts.run), _judged_cases(facts.baseline)
    for resource, words in RESOURCES.items():
        own, earlier = (cases.loc[cases["resource"] == resource, CASE_KEY] for cases in both)
        if len(own) and len(earlier) and own.merge(earlier).empty:
            what = f"{words} against the baseline, which ran another suite or other options"
            yield NotChecked(what, is_required=True)
