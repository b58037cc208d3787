"""Names the GPU, node or path behind the teams that failed, hung or gave a wrong answer."""

from __future__ import annotations

from collections.abc import Iterator

from gpumuster import text
from gpumuster.checks.conditions import Conditions
from gpumuster.checks.facts import Facts
from gpumuster.checks.gpu_links import narrowed, pairs
from gpumuster.checks.gpu_links.measured import skipped_lines
from gpumuster.checks.gpu_links.rows import in_test, team_rows
from gpumuster.checks.gpu_links.teams import teams_in
from gpumuster.checks.outcomes import FLEET, NotChecked, Outcome, Part, Passed, Symptom
from gpumuster.checks.work import test_names
from gpumuster.file.results import Run
from gpumuster.file.schema import FAULTS


def check(facts: Facts) -> Iterator[Outcome]:
    rows = facts.run.outcomes
    if (in_team := rows["team"] >= 0).any():
        symptoms = list(fault_symptoms(facts.run, facts.conditions))
        yield from symptoms
        is_right = in_team & (rows["status"] == "ok")
        right = set(rows["rank"][is_right].unique()).difference(*(each.ranks for each in symptoms))
        yield Passed(
            facts.parts_of(right),
            "the right answer",
            parts_in=lambda test: facts.parts_in(rows[is_right], test),
        )
    if "gpu-link" not in facts.judged_resources:
        yield NotChecked("links between GPUs")
    yield from map(NotChecked, skipped_lines(facts.run))


def fault_symptoms(run: Run, conditions: Conditions) -> Iterator[Symptom]:
    titles, tests = text.titles(run.cases), test_names(run.cases)
    rows = team_rows(run, run.cases["scope"] != "")
    # What has worked inside a node of another job is set up well. src/record/team_faults.cpp has
    # the same rule for one job.
    job = rows["job"].where(~rows["scope"].isin(["pair", "node"]), -1)
    kind = [job, rows["scope"], rows["impl"], rows["library"]]
    can_run = rows["status"].isin(["ok", "wrong"]).groupby(kind).transform("any")
    # A rank that has failed by itself explains whatever its team did.
    sick = set(run.ranks["rank"][run.ranks["status"].isin(FAULTS)])
    unbound = {each.part.node for each in conditions.observed if each.code == "nvls-failed"}
    sick |= set(run.ranks["rank"][run.ranks["node"].isin(unbound)])
    is_sick = rows["rank"].isin(sick) | rows["partner"].isin(sick)
    team = [rows["job"], rows["case"], rows["attempt"], rows["team"]]
    faulty = rows["status"].isin(FAULTS) & ~is_sick.groupby(team).transform("any")

    for row in text.records((unable := rows[faulty & ~can_run]).head(1)):
        yield Symptom(
            FLEET,
            "inconclusive",
            "set-up",
            f"has no group of GPUs that could run {titles[row['case']]}: {row['message']}",
            tests=frozenset({tests[row["case"]]}),
            via=tuple(map(Part.of_node, unable["node"][unable["case"] == row["case"]].unique())),
        )
    rows = rows[faulty & can_run]
    found = []
    if (rows["scope"] == "pair").any():
        found.append((pairs.NAME, pairs.fault_symptoms(conditions, pairs.pair_rows(run))))
    for case in rows["case"][rows["scope"] != "pair"].unique():
        teams = teams_in(run, case)
        found.append((tests[case], narrowed.fault_symptoms(conditions, teams, titles[case])))
    for test, symptoms in found:
        yield from in_test(test, (each for each in symptoms if each.ranks.isdisjoint(sick)))
