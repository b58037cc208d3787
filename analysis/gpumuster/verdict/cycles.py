"""Puts single cycles of a soak to the checks of speed and of teams, as if each were a run."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.gpu_links.rows import nodes_of
from gpumuster.checks.outcomes import GRAVITY, NotChecked, Symptom
from gpumuster.checks.peers import limits_for
from gpumuster.verdict.explained import with_nearest_causes

# By the role that their cases have in a cycle.
CHECKS = {
    "work": ["node.rates", "fleet.speed"],
    "team": [
        "gpu_links.results",
        "gpu_links.speed",
        "gpu_links.copy_rates",
        "gpu_links.collective_rates",
    ],
    "link": ["network.ports", "network.rails", "network.switches", "network.groups"],
}
ROLE_OF = {check: role for role, checks in CHECKS.items() for check in checks}
MOST_ODD_CYCLES = 24
# Among hundreds of cycles, noise alone takes a part past the limit to warn at in a few.
LEAST_SHARE_TO_WARN = 0.2


def cycle_symptoms(facts: Facts, found: list[Symptom]) -> Iterator[Symptom | NotChecked]:
    """What the cycles show beyond the symptoms `found` outside them, each once.

    The last whole cycle shows what is lasting, and those in which some time stands out from its own
    series show the rest."""
    if not facts.cycles:
        return
    last = {job: max(count - 1, 1) for job, count in facts.cycles.counts.items()}
    odd, left_out = _odd_cycles(facts, last)
    told = [each for each in found if each.flags and each.check in ROLE_OF]
    for number in range(1 + max(map(len, odd.values()), default=0)):
        chosen = last | {job: own[number - 1] for job, own in odd.items() if 0 < number <= len(own)}
        new = [
            symptom
            for symptom in _symptoms_in(facts, chosen, found)
            if not any(_tells_of(facts, other, symptom) for other in told)
        ]
        times = facts.cycles.times_in(chosen) if new else pd.DataFrame()
        for symptom in filter(None, (_with_its_cycles(facts, each, times) for each in new)):
            told.append(symptom)
            yield replace(symptom, check="soak")
    if left_out:
        yield NotChecked(
            f"{text.plural(left_out, 'more cycle')} of the soak in which some speed was unusual, "
            f"though less so than in the {MOST_ODD_CYCLES} that were judged"
        )


def _odd_cycles(facts: Facts, judged: dict[int, int]) -> tuple[dict[int, list[int]], int]:
    """For each job, cycles that together show every series that stands out, the worst first. Also
    how many more it would have taken."""
    times = facts.cycles.times
    # Links are judged against their like from `warn` on, and one cycle counts only if it fails.
    limits = [
        facts.limits.fail
        if resource in ("compute", "memory")
        else limits_for(resource, facts.limits).warn
        for resource in facts.run.cases["resource"].replace("", "host")
    ]
    rows = times[times["excess"] >= np.array(limits)[times["case"]]]
    odd: dict[int, list[int]] = {}
    for job in rows["job"].unique():
        own = rows[rows["job"] == job].sort_values("excess", ascending=False, kind="stable")
        cycle, odd[job] = judged[job], []
        while len(own := _beyond(own, cycle)):
            odd[job].append(cycle := int(own["cycle"].iloc[0]))
    left_out = sum(len(own[MOST_ODD_CYCLES:]) for own in odd.values())
    return {job: own[:MOST_ODD_CYCLES] for job, own in odd.items()}, left_out


def _beyond(rows: pd.DataFrame, cycle: int) -> pd.DataFrame:
    """Those that are clearly worse than their series is in that cycle."""
    shown = rows[rows["cycle"] == cycle].groupby("series")["excess"].max()
    return rows[~(rows["excess"] <= 1.5 * rows["series"].map(shown))]


def _symptoms_in(facts: Facts, chosen: dict[int, int], found: list[Symptom]) -> list[Symptom]:
    own = replace(facts, run=facts.cycles.as_run(chosen), baseline=None)
    # What was seen of the hardware holds for every cycle.
    vars(own)["conditions"] = facts.conditions
    roles = set(facts.run.cases["role_in_cycle"])
    mark = frozenset({"soak"})
    symptoms = [
        replace(outcome, check=name, tests=mark)
        for name, role in ROLE_OF.items()
        if role in roles
        for outcome in import_module(f"gpumuster.checks.{name}").check(own)
        if isinstance(outcome, Symptom) and outcome.flags
    ]
    explained = with_nearest_causes(facts.conditions, [*found, *symptoms]) if symptoms else []
    return [symptom for symptom in explained if symptom.tests is mark]


def _tells_of(facts: Facts, told: Symptom, new: Symptom) -> bool:
    """A cycle has fewer cases than the suite, and may trace the same fault less closely."""
    if GRAVITY[told.verdict] < GRAVITY[new.verdict]:
        return False
    if told.part == new.part:
        return told.cause == new.cause

    def nodes(symptom: Symptom) -> set[str]:
        of_parts = {part.node for part in (symptom.part, *symptom.via)} - {""}
        return of_parts | nodes_of(facts.conditions, symptom)

    return (
        ROLE_OF[told.check] == ROLE_OF[new.check] != "work"
        and told.part.kind != new.part.kind
        and (new.excess <= 2 * told.excess or not (new.excess > 0 or told.excess > 0))
        and not nodes(told).isdisjoint(nodes(new))
    )


def _with_its_cycles(facts: Facts, symptom: Symptom, times: pd.DataFrame) -> Symptom | None:
    """With the cycles in which its most telling series is about as bad as in `times`. None for a
    warning that few of them bear out."""
    run = facts.run
    is_its_case = (run.cases["role_in_cycle"] == ROLE_OF[symptom.check]).to_numpy()
    if symptom.case in (titles := text.titles(run.cases)):
        is_its_case = is_its_case & (np.array(titles, object) == symptom.case)
    times = times[is_its_case[times["case"]] & times["rank"].isin(_ranks_of(facts, symptom))]
    if times.empty:
        return replace(symptom, tests=frozenset())
    (worst,) = text.records(times.nlargest(1, "excess"))
    series = facts.cycles.series(worst["series"])
    cycles = series["cycle"][series["time"] >= _about_as_bad(worst, symptom.excess)]
    needed = min(max(2, LEAST_SHARE_TO_WARN * len(series)), len(series))
    if symptom.verdict == "warn" and symptom.excess > 0 and len(cycles) < needed:
        return None
    case = run.cases.loc[worst["case"]]
    teams = tuple(facts.conditions.parts[rank] for rank in sorted(symptom.ranks))
    return replace(
        symptom,
        sentence=f"{symptom.sentence}; that was {facts.cycles.when(worst['job'], cycles.tolist())}",
        tests=frozenset({case["benchmark"]}),
        loads=(case["resource"],),
        via=symptom.via or teams,
    )


def _about_as_bad(row: dict[str, Any], excess: float) -> float:
    """The time halfway to the usual one of its series, or else to what it was held against."""
    if row["time"] == math.inf:
        return math.inf
    if not excess > 0:
        return 0
    excess = row["excess"] if excess / 4 <= row["excess"] <= excess else excess
    return float(row["time"] * (1 + excess / 2) / (1 + excess))


def _ranks_of(facts: Facts, symptom: Symptom) -> list[int]:
    """Those whose results may show it: all, for a switch or the fleet."""
    if symptom.rank >= 0 or symptom.ranks:
        return [symptom.rank] if symptom.rank >= 0 else list(symptom.ranks)
    nodes = {part.node for part in (symptom.part, *symptom.via)} | set(symptom.part.members)
    ranks = facts.run.ranks
    return list(ranks["rank"][ranks["node"].isin(nodes)]) or list(ranks["rank"])
