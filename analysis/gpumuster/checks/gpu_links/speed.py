"""Holds copies between GPUs, and collectives, against their peers in the run and in a baseline."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator

import pandas as pd

from gpumuster import text
from gpumuster.checks.conditions import Conditions
from gpumuster.checks.facts import Facts
from gpumuster.checks.gpu_links import narrowed, pairs
from gpumuster.checks.gpu_links.measured import measured_lines
from gpumuster.checks.gpu_links.rows import PEERS_OF_BASELINE, PEERS_OF_RUN, in_test, nodes_of
from gpumuster.checks.gpu_links.teams import Team, standards, teams_in, timed_cases
from gpumuster.checks.outcomes import Note, Outcome, Passed, Symptom
from gpumuster.checks.timings import case_keys
from gpumuster.checks.work import test_names
from gpumuster.file.results import Run

# For each test, the ranks that had something to be held against.
Compared = dict[str, set[int]]


def slower_than(
    run: Run, conditions: Conditions, earlier: Run, whose: str, same_parts: bool = False
) -> tuple[list[Symptom], Compared]:
    """Against the like pairs and teams of an earlier run; with `same_parts`, against the very same
    where it has them, whatever the library's version."""
    symptoms: list[Symptom] = []
    compared: Compared = defaultdict(set)
    new, old = (pairs.comparable(each) for each in (run, earlier))
    if len(new) and len(old):
        held = pairs.against(new, old)
        before = old.sort_values("median").drop_duplicates(["key", "uuids"])
        # Two GPUs that NVLink has joined are known to be built so.
        before = before if same_parts else before[before["path"] == pairs.NVLINK]
        same = held.join(
            before.set_index(["key", "uuids"]).add_suffix("_then"), on=["key", "uuids"]
        )
        same = same if same_parts else same.where(held["usual_path"] != pairs.NVLINK)
        held["usual"] = same["median_then"].fillna(held["usual"])
        held["usual_path"] = same["path_then"].where(same["path_then"].notna(), held["usual_path"])
        compared[pairs.NAME] = pairs.compared_ranks(held)
        symptoms += in_test(pairs.NAME, pairs.slow_symptoms(conditions, held, whose))

    keys, titles = case_keys(run.cases, same_parts), text.titles(run.cases)
    earlier_cases = pd.Series(case_keys(earlier.cases, same_parts), dtype=object)
    tests = test_names(run.cases)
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
                compared[tests[case]] |= team.ranks
                if narrowed.excess_over(team, standard, narrowed.resource_of(team)) > 0:
                    found = narrowed.Located(team, None)
                    slow = narrowed.slow_symptom(conditions, found, standard, titles[case], whose)
                    symptoms += in_test(tests[case], [slow])
    return symptoms, {test: ranks for test, ranks in compared.items() if ranks}


def check(facts: Facts) -> Iterator[Outcome]:
    run, conditions = facts.run, facts.conditions
    if not (run.outcomes["team"] >= 0).any():
        return
    titles = text.titles(run.cases)
    slow: list[Symptom] = []
    in_run: Compared = defaultdict(set)
    in_baseline: Compared = {}
    if len(own := pairs.comparable(run)):
        held = pairs.against(own, own)
        slow += in_test(pairs.NAME, pairs.slow_symptoms(conditions, held, PEERS_OF_RUN))
        # The one link of a lone node with two GPUs has only itself to be held against.
        in_run[pairs.NAME] = pairs.compared_ranks(held[(held["gpus"] > 2) | held["is_placed"]])
    for case in timed_cases(run):
        found, notes, ranks = narrowed.slow_symptoms(conditions, teams_in(run, case), titles[case])
        slow += in_test(facts.tests[case], found)
        in_run[facts.tests[case]] |= ranks
        yield from map(Note, notes)
    if facts.baseline:
        found, in_baseline = slower_than(run, conditions, facts.baseline, PEERS_OF_BASELINE)
        if not in_baseline and facts.is_baseline_asked:
            yield Note("the baseline has no work between GPUs like this run's")
        # What stands out in the run itself has been named more closely.
        named = {node for symptom in slow for node in nodes_of(conditions, symptom)}
        slow += [symptom for symptom in found if nodes_of(conditions, symptom).isdisjoint(named)]
    yield from slow

    def passed(compared: Compared, figures: list[str]) -> Passed:
        healthy = set().union(*compared.values()).difference(*(each.ranks for each in slow))
        return Passed(
            facts.parts_of(healthy),
            "pairs and groups of GPUs of the same kind",
            figures=figures,
            parts_in=lambda test: facts.parts_of(compared.get(test, set())),
            among_peers=compared is in_run,
        )

    yield passed(in_run, measured_lines(run))
    yield passed(in_baseline, [])
