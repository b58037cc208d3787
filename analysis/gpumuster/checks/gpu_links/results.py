"""Names the GPU, node or path behind the teams that failed, hung or gave a wrong answer."""

from __future__ import annotations

from collections.abc import Iterator

from gpumuster import text
from gpumuster.checks.conditions import Conditions
from gpumuster.checks.facts import Facts
from gpumuster.checks.gpu_links import narrowed, pairs
from gpumuster.checks.gpu_links.measured import skipped_lines
from gpumuster.checks.gpu_links.rows import team_rows
from gpumuster.checks.gpu_links.teams import teams_in
from gpumuster.checks.outcomes import FLEET, NotChecked, Outcome, Passed, Symptom
from gpumuster.file.results import Run
from gpumuster.file.schema import FAULTS


def check(facts: Facts) -> Iterator[Outcome]:
    rows = facts.run.outcomes
    if (in_team := rows["team"] >= 0).any():
        symptoms = list(fault_symptoms(facts.run, facts.conditions, facts.retested))
        yield from symptoms
        right = set(rows["rank"][in_team & (rows["status"] == "ok")].unique())
        right = right.difference(*(symptom.ranks for symptom in symptoms))
        yield Passed(facts.parts_of(right), "the right answer")
    if "gpu-link" not in facts.judged_resources:
        yield NotChecked("links between GPUs")
    yield from map(NotChecked, skipped_lines(facts.run))


def fault_symptoms(
    run: Run, conditions: Conditions, retested: frozenset[int] = frozenset()
) -> Iterator[Symptom]:
    titles = text.titles(run.cases)
    rows = team_rows(run, run.cases["scope"] != "")
    kind = [rows["job"], rows["scope"], rows["impl"]]
    # src/record/team_faults.cpp has the same rule.
    can_run = rows["status"].isin(["ok", "wrong"]).groupby(kind).transform("any")
    # A rank that has failed by itself explains whatever its team did.
    sick = set(run.ranks["rank"][run.ranks["status"].isin(FAULTS)])
    is_sick = rows["rank"].isin(sick) | rows["partner"].isin(sick)
    team = [rows["job"], rows["case"], rows["attempt"], rows["team"]]
    faulty = rows["status"].isin(FAULTS) & ~is_sick.groupby(team).transform("any")

    for row in text.records(rows[faulty & ~can_run].head(1)):
        sentence = f"has no team that could run {titles[row['case']]}: {row['message']}"
        yield Symptom(FLEET, "inconclusive", "set-up", sentence)
    rows = rows[faulty & can_run]
    symptoms = []
    if (rows["scope"] == "pair").any():
        symptoms += pairs.fault_symptoms(conditions, pairs.pair_rows(run))
    for case in rows["case"][rows["scope"] != "pair"].unique():
        symptoms += narrowed.fault_symptoms(conditions, teams_in(run, case), titles[case])
    yield from (
        symptom
        for symptom in symptoms
        if symptom.ranks.isdisjoint(sick) and not symptom.ranks <= retested
    )
