"""Verdicts and comparisons as a terminal shows them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import pandas as pd

from gpumuster import text
from gpumuster.checks.outliers import VERDICTS
from gpumuster.file.results import Run
from gpumuster.file.schema import FAULTS
from gpumuster.verdict.actions import by_node, tasks_of
from gpumuster.verdict.compare import Comparison
from gpumuster.verdict.findings import Finding
from gpumuster.verdict.result import Verdict
from gpumuster.verdict.waivers import WAIVED

MOST_OF_ONE_CAUSE = 3


def tally(result: Verdict) -> str:
    counts = result.gpus["verdict"].value_counts()
    noun = "GPU" if (result.gpus["gpu_uuid"] != "").any() else "rank"
    levels = [*reversed(VERDICTS[1:]), WAIVED, "pass"]
    parts = [f"{counts[level]} {level}" for level in levels if level in counts]
    said = [f"{text.plural(len(result.gpus), noun)}: {', '.join(parts)}"] * bool(parts)
    if failing := result.flagged_nodes():
        said.append(f"{text.plural(len(failing), 'node')} to look at")
    if result.clauses:
        met = sum(clause.outcome == "met" for clause in result.clauses)
        said.append(f"{met} of {text.plural(len(result.clauses), 'clause')} met")
    if result.lacks_something:
        said.append("some of what was asked for was not checked")
    return "; ".join([*said, *[str(result.coverage)] * bool(result.coverage.nodes)])


def codes_text(found: Finding) -> str:
    return f"[cause: {found.cause}, action: {found.action}]"


def task_lines(result: Verdict) -> list[str]:
    tasks = tasks_of(result)
    rows = [[task.verdict.upper(), task.where, task.place, task.advice] for task in tasks]
    lines = [f"  {line}" for line in text.table([], rows, "llll").splitlines()]
    return ["What to do, gravest first:", *text.shortened(lines), ""] if tasks else []


def finding_lines(result: Verdict) -> list[str]:
    """By node. Where many parts have one cause, the worst of them speaks for the rest."""
    alike = defaultdict(list)
    for found in result.findings:
        alike[found.verdict, found.cause, found.kind].append(found)
    lines = []
    for found in chain.from_iterable(by_node(result.findings)):
        worst, *rest = alike[found.verdict, found.cause, found.kind]
        is_one_of_many = len(rest) >= MOST_OF_ONE_CAUSE and bool(found.node)
        if is_one_of_many and found is not worst:
            continue
        message = found.message
        if is_one_of_many:
            nouns = text.plural(len(rest), f"more {'GPU' if found.kind == 'gpu' else found.kind}")
            message += (
                f". The same cause shows in {nouns}, on "
                f"{text.host_list(each.node for each in rest)}"
            )
        lines.append(f"{found.verdict}: {message}. {found.advice} {codes_text(found)}")
    return lines


def waived_line(found: Finding) -> str:
    return f"{WAIVED}: {found.message} ({found.waiver}) {codes_text(found)}"


def verdict_lines(result: Verdict) -> list[str]:
    codes = {found.message: f" {codes_text(found)}" for found in result.noted}
    return [
        *task_lines(result),
        *text.shortened(finding_lines(result), 200),
        *text.shortened(list(map(waived_line, result.waived))),
        *text.shortened([f"note: {note}{codes.get(note, '')}" for note in result.notes]),
        *(f"checked: {line}" for line in result.checked),
        *([f"not checked: {'; '.join(result.not_checked)}"] if result.not_checked else []),
        *(f"contract: {clause}" for clause in result.clauses),
        tally(result),
    ]


def comparison_lines(comparison: Comparison) -> list[str]:
    found = [
        f"{'regression' if each.regression else 'note'}: {each.message}"
        for each in comparison.differences
    ]
    regressions = sum(each.regression for each in comparison.differences)
    all_well = "no regression" if comparison.compared_gpus else "no times were compared"
    outcome = text.plural(regressions, "regression") if regressions else all_well
    paired = f"{text.plural(comparison.paired_gpus, 'GPU')} paired by UUID"
    if comparison.compared_gpus > comparison.paired_gpus:
        paired += f", {comparison.compared_gpus} held against the earlier GPUs of their model"
    return [
        *text.shortened(found),
        *text.shortened([f"changed: {change}" for change in comparison.changes]),
        *(f"left out: {what}" for what in comparison.left_out),
        f"{paired}: {outcome}",
    ]


def _share(value: float) -> str:
    return "-" if math.isnan(value) else text.speed_share(value)


def trend_table(trends: pd.DataFrame, runs: Sequence[Run]) -> list[list[str]]:
    """A header, and each GPU's speed as a share of its first, or what went wrong with it."""
    gpus = [run.ranks.drop_duplicates("gpu_uuid").set_index("gpu_uuid", drop=False) for run in runs]
    names = {gpu["gpu_uuid"]: text.subject(gpu) for each in gpus for gpu in text.records(each)}
    faults = [each["status"][each["status"].isin(FAULTS)].to_dict() for each in gpus]
    changes = {key: shares for key, *shares in trends.itertuples()}
    timed = {uuid for uuid, _ in changes}
    changes |= {
        (uuid, ""): [math.nan] * len(runs)
        for each in faults
        for uuid in each
        if uuid and uuid not in timed
    }
    rows = [
        [
            names[uuid],
            case,
            *(wrong.get(uuid, _share(share)) for wrong, share in zip(faults, shares, strict=True)),
        ]
        for (uuid, case), shares in sorted(
            changes.items(), key=lambda item: not any(item[0][0] in each for each in faults)
        )
    ]
    header = [
        "GPU",
        "case that moved most",
        *(text.date(run.attrs.get("start_time", "")) for run in runs),
    ]
    return [header, *rows]


def trend_lines(table: list[list[str]]) -> list[str]:
    header, *rows = table
    return text.shortened(text.table(header, rows, "ll".ljust(len(header), "r")).splitlines())
