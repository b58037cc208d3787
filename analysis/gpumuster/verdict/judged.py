"""What the checks make of one run, before their symptoms are joined into findings."""

from __future__ import annotations

import math
from dataclasses import dataclass

import pandas as pd

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import Part, Symptom
from gpumuster.checks.outliers import worst_of_each
from gpumuster.file.results import Run
from gpumuster.machine.rates import in_cases
from gpumuster.verdict.checking import Checked, run_checks
from gpumuster.verdict.coverage import Coverage, coverage_of
from gpumuster.verdict.notes import remarks_in

FACTS = ["node", "gpu_index", "gpu_uuid", "gpu_model", "serial", "pci_address", "rank"]
FACTS += ["percent_of_peak"]
RULING = ["verdict", "excess", "case", "message", "cause", "action"]


@dataclass(frozen=True)
class Judged:
    run: Run
    checked: Checked
    # A row for each rank, with its `FACTS` and the `RULING` that it has if nothing is against it.
    ranks: pd.DataFrame
    gpus: set[Part]
    assessed: pd.DataFrame
    rates: pd.DataFrame
    remarks: list[Symptom]
    coverage: Coverage
    complete: bool


def judged(facts: Facts) -> Judged:
    run = facts.run
    return Judged(
        run,
        run_checks(facts),
        _rank_table(run, facts.assessed, facts.rates),
        {part for part in facts.conditions.parts if part.kind == "gpu"},
        facts.assessed,
        facts.rates,
        remarks_in(facts.conditions),
        coverage_of(run),
        run.complete,
    )


def _rank_table(run: Run, assessed: pd.DataFrame, rates: pd.DataFrame) -> pd.DataFrame:
    memory = rates[rates["resource"] == "memory"].set_index("rank")["rate"]
    ranks = run.ranks.assign(percent_of_peak=100 * memory / run.ranks["peak_bandwidth"])
    # What the host's path did is said of the node, and does not colour its GPU.
    is_own = (run.cases["resource"] != "host-link").to_numpy()[assessed["case"]]
    own = worst_of_each(assessed, "rank", is_own & assessed["compared"].to_numpy(bool))
    titles = text.titles(run.cases)
    worst = {
        row["rank"]: (row["excess"], titles[row["case"]])
        for row in text.records(own[["rank", "case", "excess"]])
    }
    # Where only work between GPUs or a stress was asked for, that is what a GPU has passed.
    results = run.outcomes
    is_stress = in_cases(run, run.cases["role"] == "stress")
    in_team = ((results["team"] >= 0) | is_stress) & (results["status"] == "ok")
    timed = {*assessed["rank"].unique(), *results["rank"][in_team].unique()}
    timed |= set(run.ranks["rank"][run.ranks["tool"] != ""])

    def ruling(rank: int, is_shared: bool) -> list[object]:
        if rank in timed and not is_shared:
            return ["pass", *worst.get(rank, (math.nan, "")), "", "", ""]
        reason = (
            "shared with other ranks, so not timed fairly"
            if is_shared
            else "nothing that judges a GPU was run on it"
        )
        return ["inconclusive", math.nan, "", reason, "", ""]

    rulings = pd.DataFrame(map(ruling, ranks["rank"], ranks["shared"]), columns=RULING)
    # ibstat's nodes have a rank only so that they count as tested.
    return ranks[FACTS].join(rulings)[(ranks["tool"] == "") | (ranks["gpu_uuid"] != "")]
