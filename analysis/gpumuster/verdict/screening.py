"""Finds the rounds of a long series that need no verdict of their own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.observed import verdict_on
from gpumuster.file.results import Run
from gpumuster.machine.rules import CAUSES
from gpumuster.verdict.checking import run_checks
from gpumuster.verdict.layering import Jobs, slots_of

# A verdict's fixed cost matters only with more rounds than this, and fewer ranks in each.
FEWEST_ROUNDS = 24
MOST_RANKS = 256


def repeats_among(facts: Facts, rounds: list[Jobs]) -> set[int]:
    """The rounds that show just what the one before and the one after show, when all runs are
    judged at once. The first and the last of such a row are left to speak for it."""
    if len(rounds) <= FEWEST_ROUNDS or len(facts.run.ranks) > MOST_RANKS * len(rounds):
        return set()
    shown = _recorded(facts.run)
    slots, jobs = slots_of(facts.run), facts.run.jobs
    # All at once, a port's best round would hide its worst.
    unclear = set(jobs[facts.fabric.rows["rank"]])
    observed = {(each.part, each.sentence) for each in facts.conditions.observed}
    nodes = set()
    for symptom in run_checks(facts).symptoms:
        ranks = {symptom.rank, *symptom.ranks} - {-1}
        for rank in ranks:
            shown[jobs[rank]].add((slots[rank], symptom.check, symptom.code, symptom.verdict))
        if not ranks and (symptom.part, symptom.sentence) not in observed:
            nodes |= {part.node for part in (symptom.part, *symptom.via)}
    unclear |= set(jobs[facts.run.ranks["node"].isin(nodes)])
    marks = [
        set().union(*(shown[job] for job in own)) if unclear.isdisjoint(own) else number
        for number, own in enumerate(rounds)
    ]
    return {n for n in range(1, len(rounds) - 1) if marks[n - 1] == marks[n] == marks[n + 1]}


def _recorded(run: Run) -> dict[int, set[Hashable]]:
    """For each run, what it tested, read and observed."""
    shown: dict[int, set[Hashable]] = defaultdict(set)
    rows = run.outcomes
    done = rows["case"].astype("int64") * 2 + (rows["status"] == "ok")
    work = done.groupby(rows["rank"]).agg(lambda cases: cases.to_numpy().tobytes())
    states = run.ranks[
        ["rank", "gpu_uuid", "status", "recovery_action", "unread", "unread_of_node"]
    ]
    for slot, (rank, *state) in zip(slots_of(run), states.itertuples(index=False), strict=True):
        shown[run.jobs[rank]].add((slot, *state, work.get(rank)))
    for row in text.records(run.observations):
        verdict = row["cause"] in CAUSES and verdict_on(row)
        shown[row.get("run", -1)].add(
            (row["component"], row["cause"], verdict, bool(row["log_line"]))
        )
    return shown
