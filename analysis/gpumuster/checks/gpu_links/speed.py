"""Holds copies between GPUs, and collectives, against their peers in the run and in a baseline."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

import pandas as pd

from gpumuster import text
from gpumuster.checks.conditions import Conditions
from gpumuster.checks.facts import Facts
from gpumuster.checks.gpu_links import narrowed, pairs
from gpumuster.checks.gpu_links.measured import measured_lines
from gpumuster.checks.gpu_links.rows import PEERS_OF_BASELINE, PEERS_OF_RUN, nodes_of
from gpumuster.checks.gpu_links.teams import Team, standards, teams_in, timed_cases
from gpumuster.checks.outcomes import Note, Outcome, Passed, Symptom
from gpumuster.checks.timings import case_keys
from gpumuster.file.results import Run


def slower_than(
    run: Run, conditions: Conditions, earlier: Run, whose: str, same_parts: bool = False
) -> tuple[list[Symptom], set[int]]:
    """Against the like pairs and teams of an earlier run; with `same_parts`, against the very same
    where it has them. It also gives the ranks for which that run has a like."""
    symptoms: list[Symptom] = []
    compared: set[int] = set()
    new, old = (pairs.timed(pairs.pair_rows(each)) for each in (run, earlier))
    if len(new) and len(old):
        held = pairs.against(new, old)
        if same_parts:
            before = old.sort_values("median").drop_duplicates(["key", "uuids"])
            same = held.join(
                before.set_index(["key", "uuids"]).add_suffix("_then"), on=["key", "uuids"]
            )
            held["usual"] = same["median_then"].fillna(held["usual"])
            held["usual_path"] = same["path_then"].fillna(held["usual_path"])
        compared |= pairs.compared_ranks(held)
        symptoms += pairs.slow_symptoms(conditions, held, whose)

    keys, titles = case_keys(run.cases), text.titles(run.cases)
    earlier_cases = pd.Series(case_keys(earlier.cases), dtype=object)
    for case in timed_cases(run):
        teams = [
            team
            for number in earlier_cases.index[earlier_cases == keys[case]]
            for team in teams_in(earlier, number)
        ]
        usual: dict[Hashable, Team] = standards(((team.kind, team) for team in teams), fewest=1)
        if same_parts:
            usual |= standards(((team.members, team) for team in teams), fewest=1)
        for team in teams_in(run, case):
            standard = usual.get(team.members) or usual.get(team.kind)
            if team.whole is None and standard and team.seconds > 0:
                compared |= team.ranks
                if narrowed.excess_over(team, standard, narrowed.resource_of(team)) > 0:
                    found = narrowed.Located(team, None)
                    symptoms.append(
                        narrowed.slow_symptom(conditions, found, standard, titles[case], whose)
                    )
    return symptoms, compared


def check(facts: Facts) -> Iterator[Outcome]:
    run, conditions = facts.run, facts.conditions
    if not (run.outcomes["team"] >= 0).any():
        return
    titles = text.titles(run.cases)
    slow: list[Symptom] = []
    compared: set[int] = set()
    if len(own := pairs.timed(pairs.pair_rows(run))):
        held = pairs.against(own, own)
        slow += pairs.slow_symptoms(conditions, held, PEERS_OF_RUN)
        # The one link of a lone node with two GPUs has only itself to be held against.
        compared |= pairs.compared_ranks(held[(held["gpus"] > 2) | held["is_placed"]])
    for case in timed_cases(run):
        found, notes, ranks = narrowed.slow_symptoms(conditions, teams_in(run, case), titles[case])
        slow += found
        compared |= ranks
        yield from map(Note, notes)
    if facts.baseline:
        found, ranks = slower_than(run, conditions, facts.baseline, PEERS_OF_BASELINE)
        if not ranks:
            yield Note("the baseline has no work between GPUs like this run's")
        compared |= ranks
        # What stands out in the run itself has been named more closely.
        named = {node for symptom in slow for node in nodes_of(conditions, symptom)}
        slow += [symptom for symptom in found if nodes_of(conditions, symptom).isdisjoint(named)]
    slow = [symptom for symptom in slow if not symptom.ranks <= facts.retested]
    yield from slow
    healthy = facts.parts_of(compared.difference(*(symptom.ranks for symptom in slow)))
    yield Passed(healthy, "pairs and teams of the same kind", figures=measured_lines(run))
