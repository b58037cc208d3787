"""Names the GPU whose answer differs where like GPUs must agree. src/health/odd_bits.cpp does the
same."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import Outcome, Passed, Symptom
from gpumuster.machine.rates import joined, of_cases
from gpumuster.machine.rules import CAUSES

# The library chooses its kernel, and so its order of additions, by these. A case has one library.
LIKE = ["case", "gpu_model", "multiprocessors", "driver", "build"]


def check(facts: Facts) -> Iterator[Outcome]:
    run, conditions = facts.run, facts.conditions
    rows = of_cases(run, run.cases["same_bits"] == 1, ["rank", "case", "status", "answer", "cycle"])
    rows = rows[(rows["status"] == "ok") & rows["answer"].notna()]
    rows = joined(run, rows, ["node", "gpu_uuid", "gpu_model", "multiprocessors", "driver"])
    rows["build"] = ""
    if "runs" in run and "commit" in run["runs"]:
        rows["build"] = run["runs"]["commit"].to_numpy()[run.jobs[rows["rank"]]]
    rows = rows.drop_duplicates([*LIKE, "node", "gpu_uuid", "answer"])
    titles = text.titles(run.cases)
    for _, like in rows.groupby(LIKE, dropna=False):
        votes, title = like["answer"].value_counts(), titles[like["case"].iloc[0]]
        most, tests = int(votes.iloc[0]), frozenset({facts.tests[like["case"].iloc[0]]})
        if most > 1:
            agree = like[like["answer"] == votes.index[0]]
            yield Passed(
                facts.parts_of(agree["rank"]),
                "the bits that GPUs of the same model give",
                parts_in=partial(facts.parts_in, agree),
                among_peers=True,
            )
        if 2 * most > like["gpu_uuid"].nunique():
            phrase = CAUSES["odd-bits"].phrase(
                {"value": most, "reference": math.nan, "detail": title}
            )
            odd = like[like["answer"] != votes.index[0]]
            for rank, cycle in zip(odd["rank"], odd["cycle"], strict=True):
                when = f", first {facts.cycles.when(run.jobs[rank], [cycle])}" if cycle > 1 else ""
                yield Symptom(
                    conditions.parts[rank],
                    "fail",
                    "odd-bits",
                    f"shows {phrase}{when}",
                    stands_out=True,
                    tests=tests,
                )
        elif len(votes) > 1:
            sentence = (
                f"shows other bits in {title} than another GPU of its model, and no answer has "
                "a majority; more GPUs would tell which is wrong"
            )
            for rank in like["rank"]:
                yield Symptom(
                    conditions.parts[rank], "inconclusive", "undecided-bits", sentence, tests=tests
                )
