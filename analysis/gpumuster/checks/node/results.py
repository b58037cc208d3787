"""The wrong results, errors and hangs that a run recorded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import Outcome, Part, Passed, Symptom
from gpumuster.checks.work import GPU_COUNT, nodes_showing
from gpumuster.file.results import Run
from gpumuster.file.schema import FAULTS
from gpumuster.machine.rates import cases_with, in_cases
from gpumuster.machine.rules import CUDA_ERRORS, RULES

STRESS_WORDS = {"sm": "the answers of every SM", "pulse": "steps between idle and full load"}


def _symptoms(run: Run, tests: list[str]) -> list[Symptom]:
    """An audit's rows are wrong on purpose, and give none. Nor does a team's outcome, which
    is no one rank's."""
    rows = run.read("results", where=run.outcomes["status"].isin(list(RULES["statuses"])))
    rows = rows[(run.cases["role"].to_numpy()[rows["case"]] != "audit") & (rows["team"] < 0)]
    rows = rows.sort_values("status", key=lambda status: status == "implausible", kind="stable")
    titles, places = text.titles(run.cases), list(run.cases["where"])
    faults = {
        row["rank"]: row
        | {"phase": titles[row["case"]], "where": places[row["case"]], "test": tests[row["case"]]}
        for row in text.records(rows.drop_duplicates("rank"))
    }
    for rank in text.records(run.ranks[run.ranks["status"].isin(FAULTS)]):
        row = faults.get(rank["rank"], {})
        is_same = row.get("status") == rank["status"]
        faults[rank["rank"]] = {**rank, "where": is_same and row["where"], "test": row.get("test")}

    # The program has set these aside already, and they must not read as a pass.
    for rank in text.records(run.ranks[run.ranks["status"] == "skipped"]):
        if "set_up" in CUDA_ERRORS.get(rank["cuda_error"], {}):
            faults.setdefault(rank["rank"], {**rank, "where": ""})

    others_start = bool(((run.ranks["status"] == "ok") & (run.ranks["gpu_uuid"] != "")).any())
    ranks = text.records(run.ranks.loc[list(faults)])
    symptoms = [_symptom(faults[rank["rank"]], rank, others_start) for rank in ranks]
    # A dead driver leaves every rank of its node without a GPU, and with the same words.
    alike = Counter((symptom.part, symptom.sentence) for symptom in symptoms)
    needed = _gpus_needed(run) if symptoms or run.nodes["status"].isin(FAULTS).any() else {}
    for number, symptom in enumerate(symptoms):
        if symptom.part.kind == "node":
            count = alike[symptom.part, symptom.sentence]
            who = f"each of {count} ranks" if count > 1 else f"rank {symptom.rank}"
            symptoms[number] = replace(
                symptom,
                sentence=f"{who} {symptom.sentence}",
                tests=symptom.tests or needed[symptom.part.node],
            )
    return [*_node_symptoms(run, needed), *symptoms]


def _gpus_needed(run: Run) -> dict[str, frozenset[str]]:
    """For each node, the test that it shows all the GPUs that this run should have had on it."""
    counts = run.nodes.groupby("node")[["gpus_expected", "gpus_allocated", "gpus_seen"]].max()
    on_gpus = (run.ranks["gpu_uuid"] != "").any() or not (run.cases["where"] == "host").all()
    alone = (run.ranks["shared"] == 0).groupby(run.ranks["node"]).sum()
    most = pd.concat([counts, alone], axis=1).astype(float).max(axis=1) * bool(on_gpus)
    return {str(node): frozenset({f"{GPU_COUNT}{count:.0f}"}) for node, count in most.items()}


def _symptom(fault: dict[str, Any], rank: dict[str, Any], others_start: bool) -> Symptom:
    is_excused = fault["status"] == "skipped"
    rule = RULES["statuses"]["failed" if is_excused else fault["status"]]
    part, verdict, cause = Part.of_rank(rank), rule["verdict"], rule["cause"]
    if error := CUDA_ERRORS.get(fault.get("cuda_error")):
        cause = error["cause"]
        if "set_up" in error and (is_excused or error["set_up"] == "always" or not others_start):
            verdict, cause = "inconclusive", "set-up"
    elif fault["where"] == "host":
        part, cause = Part.of_node(rank["node"]), rule.get("on_host", cause)
    elif part.kind == "node":
        cause = rule.get("without_gpu", cause)
    sentence = (
        rule["says"]
        + (f" in {fault['phase']}" if fault["phase"] else "")
        + (f": {fault['message']}" if fault["message"] else "")
    )
    return Symptom(
        part,
        verdict,
        cause,
        sentence,
        rank=rank["rank"],
        phase=fault["phase"],
        tests=frozenset(filter(None, [fault.get("test")])),
    )


def _node_symptoms(run: Run, needed: dict[str, frozenset[str]]) -> list[Symptom]:
    causes = dict.fromkeys(FAULTS, RULES["statuses"]["failed"]["without_gpu"])
    causes["lost"] = RULES["statuses"]["lost"]["cause"]
    return [
        Symptom(
            Part.of_node(node["node"]),
            "fail",
            CUDA_ERRORS.get(node["cuda_error"], {}).get("cause", causes[node["status"]]),
            node["message"],
            tests=needed[node["node"]],
        )
        for node in text.records(run.nodes[run.nodes["status"].isin(FAULTS)])
    ]


def _stress_lines(run: Run, measured: pd.DataFrame) -> list[str]:
    """For each `measured` load that only stresses the GPU, the power that the median GPU drew."""
    is_load = (measured["role"] == "stress") & (measured[["bytes", "operations"]] == 0).all(axis=1)
    lines = []
    for name, of_benchmark in measured[is_load].sort_index().groupby("benchmark", sort=False):
        what = STRESS_WORDS.get(str(name), str(name))
        line = f"{what} ({', '.join(of_benchmark['variant'].unique())})"
        readings = run.readings_where("case", of_benchmark.index, ["rank", "instant_power_w"])
        watts = readings.groupby("rank")["instant_power_w"].agg(["min", "max"]).median()
        # A single reading may still be of the load before.
        is_range = watts["max"] > watts["min"]
        lines.append(
            line + f", drawing {watts['min']:.0f} to {watts['max']:.0f} W" * bool(is_range)
        )
    return lines


def check(facts: Facts) -> Iterator[Outcome]:
    run = facts.run
    yield from _symptoms(run, facts.tests)
    is_right = (run.outcomes["status"] == "ok") & in_cases(run, run.cases["role"] != "audit")
    yield Passed(
        facts.parts_of(run.outcomes["rank"][is_right]),
        "the right answer",
        "every result against the right answer",
        _stress_lines(run, cases_with(run, is_right)),
        lambda test: (
            nodes_showing(run, test) if test.startswith(GPU_COUNT) else facts.parts_that_ran(test)
        ),
    )
