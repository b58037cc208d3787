"""The wrong results, errors and hangs that a run recorded."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from typing import Any

from gpumuster import text
from gpumuster.findings import Part, Sign
from gpumuster.results import Run
from gpumuster.rules import CUDA_ERRORS, RULES
from gpumuster.schema import FAULTS


def status_signs(run: Run) -> list[Sign]:
    """An audit's rows are wrong on purpose, and give none. Nor does a team's outcome, which
    is no one rank's."""
    rows = run.read("results", where=run.outcomes["status"].isin(list(RULES["statuses"])))
    rows = rows[(run.cases["role"].to_numpy()[rows["case"]] != "audit") & (rows["team"] < 0)]
    rows = rows.sort_values("status", key=lambda status: status == "implausible", kind="stable")
    titles, places = text.titles(run.cases), list(run.cases["where"])
    faults = {
        row["rank"]: {**row, "phase": titles[row["case"]], "where": places[row["case"]]}
        for row in text.records(rows.drop_duplicates("rank"))
    }
    for rank in text.records(run.ranks[run.ranks["status"].isin(FAULTS)]):
        row = faults.get(rank["rank"], {})
        faults[rank["rank"]] = {**rank, "where": row.get("phase") == rank["phase"] and row["where"]}

    # The program has set these aside already, and they must not read as a pass.
    for rank in text.records(run.ranks[run.ranks["status"] == "skipped"]):
        if "set_up" in _cuda_error_in(rank["message"]):
            faults.setdefault(rank["rank"], {**rank, "where": ""})

    others_start = bool(((run.ranks["status"] == "ok") & (run.ranks["gpu_uuid"] != "")).any())
    ranks = text.records(run.ranks.loc[list(faults)])
    signs = [_sign(faults[rank["rank"]], rank, others_start) for rank in ranks]
    # A dead driver leaves every rank of its node without a GPU, and with the same words.
    alike = Counter((sign.part, sign.sentence) for sign in signs)
    for number, sign in enumerate(signs):
        if sign.part.kind == "node":
            count = alike[sign.part, sign.sentence]
            who = f"each of {count} ranks" if count > 1 else f"rank {sign.rank}"
            signs[number] = replace(sign, sentence=f"{who} {sign.sentence}")
    return [*_node_signs(run), *signs]


def _cuda_error_in(message: str) -> dict[str, Any]:
    named = re.search(r"CUDA error (\d+)", message)
    return CUDA_ERRORS.get(int(named[1]), {}) if named else {}


def _sign(fault: dict[str, Any], rank: dict[str, Any], others_start: bool) -> Sign:
    is_excused = fault["status"] == "skipped"
    rule = RULES["statuses"]["failed" if is_excused else fault["status"]]
    part, verdict, cause = Part.of_rank(rank), rule["verdict"], rule["cause"]
    if error := _cuda_error_in(fault["message"]):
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
    return Sign(part, verdict, cause, sentence, rank=rank["rank"], phase=fault["phase"])


def _node_signs(run: Run) -> list[Sign]:
    cause = RULES["statuses"]["failed"]["without_gpu"]
    return [
        Sign(Part.of_node(node["node"]), "fail", cause, node["message"])
        for node in text.records(run.nodes[run.nodes["status"].isin(FAULTS)])
    ]


def with_lost_gpus_named(signs: list[Sign]) -> list[Sign]:
    """Where the kernel's log names the GPU that a node lacks, that GPU takes the node's signs."""
    lost = {
        sign.part.node: sign.part
        for sign in signs
        if sign.part.kind == "gpu" and sign.cause == "missing-gpu" and sign.rank < 0
    }
    return [
        replace(sign, part=lost[sign.part.node])
        if sign.part.kind == "node" and sign.cause == "missing-gpu" and sign.part.node in lost
        else sign
        for sign in signs
    ]
