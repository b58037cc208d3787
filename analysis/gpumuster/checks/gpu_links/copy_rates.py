"""Holds each copy between two GPUs against what their links should carry.
src/health/peer_copies.cpp does the same."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.gpu_links import pairs, shortfall
from gpumuster.checks.outcomes import NotChecked, Outcome, Passed, Symptom
from gpumuster.machine.figure import Figure
from gpumuster.machine.links import PAIRS, Links, copy_figure, way_of_copy

SOURCE = "peer-copies"
AGAINST = "the rates that its links should carry"


def check(facts: Facts) -> Iterator[Outcome]:
    yield from facts.sources.outcomes([SOURCE], "")
    run = facts.run
    if not (run.cases["scope"] == "pair").any():
        return
    rows = pairs.timed(pairs.pair_rows(run))
    held = _held(facts, rows[rows["bytes"] >= PAIRS["least_mib"] << 20])
    if len(rows) and held.empty:
        is_of_tool = bool((run.ranks["tool"] != "").any())
        cure = "; name a model that is built like them with --gpu-model" * is_of_tool
        words = f"copies between GPUs, which are small or whose links are not known{cure}"
        yield NotChecked(words, is_required=is_of_tool)
    if held.empty:
        return
    # The other ways of copying were timed by another part of the GPU, so the best is the link's.
    best = held.sort_values("share").drop_duplicates(["rank", "partner", "both_ways"], keep="last")
    slow = list(_symptoms(facts, best.sort_values("share").drop_duplicates(["rank", "partner"])))
    yield from slow
    tested = pairs.ranks_in(best)
    yield Passed(
        facts.parts_of(set(tested).difference(*(each.ranks for each in slow))),
        AGAINST,
        figures=list(shortfall.figure_lines(best)),
        parts_in=lambda test: facts.parts_of(set(tested) if test in (pairs.NAME, SOURCE) else []),
    )


def _held(facts: Facts, rows: pd.DataFrame) -> pd.DataFrame:
    links, cases = facts.links, facts.run.cases
    rows = rows.assign(
        rate=rows["bytes"] / rows["median"],
        best=rows["bytes"] / rows["median_low"],
        both_ways=cases["both_ways"].to_numpy()[rows["case"]] == 1,
        model=facts.run.ranks["gpu_model"].to_numpy()[rows["rank"]],
        test=pairs.NAME,
    )
    rows["title"] = np.where(
        rows["both_ways"], "copies between GPUs, both ways", "copies between GPUs"
    )
    # A board joins all its pairs alike, so its fastest shows how they are wired.
    fastest = rows.groupby(["job", "node", "path"])["rate"].transform("max")
    is_alike = np.array([each.joins_all for each in links], bool)[rows["rank"]]
    shown = fastest.where(is_alike, rows.groupby(["rank", "partner"])["rate"].transform("max"))

    @cache
    def figure(own: Links, path: str, best: float, size: int, both: bool, impl: str) -> Figure:
        way = way_of_copy(own, path, best) if own.built else None
        return copy_figure(own, way, size, both, impl == "nccl") if way else Figure()

    columns = [rows[name].tolist() for name in ("rank", "partner", "path")]
    columns += [
        (shown // 1e9 * 1e9).tolist(),
        *(rows[n].tolist() for n in ("bytes", "both_ways", "impl")),
    ]
    figures = [
        min(figure(links[one], *rest), figure(links[other], *rest), key=lambda each: each.rate)
        for one, other, *rest in zip(*columns, strict=True)
    ]
    return shortfall.figure_columns(figures, rows)


def _symptoms(facts: Facts, held: pd.DataFrame) -> Iterator[Symptom]:
    """`held` has a row for each sender and receiver, from the slowest on."""
    conditions = facts.conditions
    for rows in pairs.of_nodes(held, held["level"] != ""):
        slow = rows[rows["level"] != ""]
        culprits = pairs.shared_by(pairs.pairs_in(slow), pairs.pairs_in(rows))
        for gpu in culprits:
            own = slow[pairs.involves(slow, {gpu})]
            (row,) = text.records(own.tail(1))
            what = (
                f"has slow copies with each of {len(pairs.ranks_in(own)) - 1} other GPUs, "
                f"the fastest at {shortfall.held_text(row)}"
            )
            yield shortfall.of_gpu(conditions, gpu, what, row)
        if len(rest := slow[~pairs.involves(slow, culprits)]):
            (row,) = text.records(rest.head(1))
            what = f"{pairs.links_text(conditions, rest, row)} runs at {shortfall.held_text(row)}"
            yield from shortfall.of_node(conditions, pairs.ranks_in(rest), what, row)
