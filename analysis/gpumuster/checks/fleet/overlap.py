"""Holds work that ran beside other work against its own speed alone, and that against like GPUs."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import Outcome, Part, Passed, Symptom
from gpumuster.file.results import Run
from gpumuster.machine.rates import joined, of_cases
from gpumuster.machine.rules import RULES

RULE = RULES["overlap"]
AGAINST = "the share of their speed that GPUs of the same model keep"


def _shares(run: Run) -> pd.DataFrame:
    """The rows of such work, with the `share` of its speed alone that it kept, and its `best`."""
    cases = run.cases
    rows = of_cases(
        run,
        (cases["alone_in"] != "") | cases["variant"].isin(set(cases["alone_in"]) - {""}),
        ["rank", "case", "status", "attempt", "median", "median_low"],
    )
    rows = rows[(rows["status"] == "ok") & (rows["attempt"] == 1) & (rows["median"] > 0)]
    rows = joined(
        run, rows, ["benchmark", "variant", "alone_in", "scope", "node", "gpu_model", "shared"]
    )
    rows = rows[rows["shared"] == 0]
    alone = rows.groupby(["rank", "benchmark", "variant"])["median"].min().rename("alone")
    rows = (
        rows.join(alone, on=["rank", "benchmark", "alone_in"], how="inner")
        if len(rows)
        else rows.assign(alone=1.0)
    )
    fastest = np.fmin(rows["median_low"], rows["median"])
    return rows.assign(share=rows["alone"] / rows["median"], best=rows["alone"] / fastest)


def check(facts: Facts) -> Iterator[Outcome]:
    run, conditions, shares = facts.run, facts.conditions, _shares(facts.run)
    yield Passed([], AGAINST, figures=_figures(shares))
    titles = text.titles(run.cases)
    # A team is as slow as its slowest member, so its work speaks only of a whole node.
    shares = shares[shares["scope"] != "job"]
    sizes = (
        shares.groupby(["case", "node"])["rank"].transform("size").where(shares["scope"] != "", 1)
    )
    for _, like in shares.groupby([shares["case"], shares["gpu_model"], sizes]):
        in_team = like["scope"].iloc[0] != ""
        if in_team:
            like = like.sort_values("share").drop_duplicates("node")
        if len(like) > 1:
            held = partial(facts.parts_in, like)
            yield Passed(facts.parts_of(like["rank"]), AGAINST, parts_in=held, among_peers=True)
        # Work that was slow alone keeps a large share, so the fastest are no standard here.
        usual = like["share"].quantile(0.5, interpolation="higher")
        is_slower_too = like["median"] >= (1 + RULE["warn"]) * like["median"].quantile(
            0.5, interpolation="lower"
        )
        like = like.assign(excess=usual / like["best"] - 1)
        for row in text.records(like[(like["excess"] >= RULE["warn"]) & is_slower_too]):
            yield Symptom(
                Part.of_node(row["node"]) if in_team else conditions.parts[row["rank"]],
                "fail" if row["excess"] >= RULE["fail"] else "warn",
                "slow-gpu-fabric" if in_team else "slow-overlap",
                f"keeps only {row['share']:.0%} of its speed alone in {titles[row['case']]}, "
                f"where GPUs of the same model keep {usual:.0%}",
                row["excess"],
                titles[row["case"]],
                stands_out=True,
                tests=frozenset({facts.tests[row["case"]]}),
            )


def _figures(shares: pd.DataFrame) -> list[str]:
    kept = shares.groupby("variant", sort=False)["share"].median()
    parts = [f"{text.variant(str(variant))} {share:.0%}" for variant, share in kept.items()]
    return [f"of their speed alone: {', '.join(parts)}"] if parts else []
