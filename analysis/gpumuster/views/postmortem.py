"""A postmortem as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from gpumuster import text
from gpumuster.file.dead_jobs.record import Line
from gpumuster.verdict.postmortem.diagnosis import Diagnosis
from gpumuster.verdict.postmortem.result import Postmortem
from gpumuster.verdict.postmortem.retest import CONFIRMED, NOT_REPRODUCED, Conclusion, Plan
from gpumuster.verdict.postmortem.suspects import APPLICATION, HARDWARE, Suspect
from gpumuster.views.export import to_json

MOST_SUSPECTS = 8


def _suspect_fields(suspect: Suspect) -> dict[str, Any]:
    return {
        "rank": suspect.rank,
        "node": suspect.node or None,
        "gpu": suspect.gpu,
        "pci_address": suspect.pci_address or None,
        "cause": suspect.cause,
        "message": suspect.says,
        "evidence": [asdict(line) for line in suspect.evidence],
    }


def _job_fields(job: Diagnosis) -> dict[str, Any]:
    return {
        "name": job.name,
        "died": job.has_died,
        "blame": job.blame,
        "summary": job.summary,
        "causes": job.causes,
        "suspects": [_suspect_fields(suspect) for suspect in job.suspects],
        "waited": job.waited,
        "evidence": [asdict(line) for line in job.evidence],
        "nodes": job.nodes,
        "notes": job.notes,
        "settings": job.settings,
    }


def as_json(result: Postmortem, command: str, if_drained: Sequence[str]) -> str:
    jobs = [_job_fields(job) for job in result.jobs]
    test = {"command": command, "if_drained": list(if_drained)}
    return to_json(
        {
            "blame": result.blame,
            "suspects": [each | {"job": job["name"]} for job in jobs for each in job["suspects"]],
            "recurring": [asdict(each) for each in result.recurring],
            "test": result.plan and asdict(result.plan) | test,
            "conclusion": result.conclusion and asdict(result.conclusion),
            "jobs": jobs,
        }
    )


def _quoted(line: Line) -> str:
    return f"    {line.file}{f':{line.number}' * bool(line.number)}: {line.text}"


def _place(suspect: Suspect) -> str:
    gpu = "" if suspect.gpu is None else f"GPU {suspect.gpu}"
    if suspect.pci_address:
        gpu = f"{gpu or 'GPU'} at {suspect.pci_address}"
    where = f"{suspect.node} {gpu}".strip() if suspect.node or suspect.pci_address else ""
    if suspect.rank is None:
        return where
    return f"rank {suspect.rank}" + f" on {where}" * bool(where)


def _job_lines(job: Diagnosis) -> Iterator[str]:
    yield f"{job.name}: {job.summary}"
    role = "cause" if job.blame == APPLICATION else "suspect"
    for suspect in job.suspects[:MOST_SUSPECTS]:
        yield f"  {role}: {_place(suspect)} [{suspect.cause}]"
        yield from [f"    {suspect.says}"] * (suspect.says not in job.summary)
        yield from map(_quoted, suspect.evidence)
    if (hidden := len(job.suspects) - MOST_SUSPECTS) > 0:
        yield f"  ... and {hidden} more; --json has them all"
    yield from map(_quoted, job.evidence)
    if job.waited and job.causes:
        yield f"  {text.plural(len(job.waited), 'other rank')} only waited"
    if job.has_died:
        yield f"  blame: {job.blame}" + "; no node is under suspicion" * (job.blame == APPLICATION)
    yield from text.shortened([f"  note: {note}" for note in job.notes], MOST_SUSPECTS)
    yield from (f"  next time: {setting}" for setting in job.settings)


def _conclusion_lines(result: Postmortem, plan: Plan, tested: Conclusion) -> Iterator[str]:
    nodes = text.host_list(plan.suspects)
    for found in tested.findings:
        yield f"confirmed: {found.message} [{found.cause}]"
        yield f"  {found.advice} [{found.action}]"
    if tested.outcome == CONFIRMED:
        yield "blame: hardware"
    else:
        yield f"{'not reproduced' if tested.outcome == NOT_REPRODUCED else 'untested'}: {nodes}"
    if tested.ruled_out:
        yield f"  ruled out: a lasting fault that shows in {', '.join(tested.ruled_out)}"
    yield from (f"  not ruled out: {each}" for each in tested.not_ruled_out)
    if tested.outcome == NOT_REPRODUCED:
        if any(job.blame == HARDWARE for job in result.jobs):
            yield "  The error in the logs stands: one passing test does not undo it."
        yield "  A fault that comes and goes needs a longer test, as with --soak 3600."
    for found in tested.other_findings:
        yield f"also, {found.verdict}: {found.message} [{found.cause}] {found.advice}"


def _test_lines(plan: Plan, command: str, if_drained: Sequence[str]) -> Iterator[str]:
    beside = f", beside {text.host_list(plan.companions)}" * bool(plan.companions)
    why = " (known to be good)" if plan.are_known_good else " (--good names nodes known to be good)"
    yield f"To test {text.host_list(plan.suspects)}{beside}{why}:"
    yield f"  {command}"
    yield "If one is drained, an administrator runs these, and deletes the reservation on a pass:"
    yield from (f"  {line}" for line in if_drained)


def lines_of(result: Postmortem, command: str, if_drained: Sequence[str]) -> Iterator[str]:
    for job in result.jobs:
        yield from _job_lines(job)
    if len(result.jobs) > 1:
        yield ""
        for each in result.recurring:
            yield (
                f"recurring: {each.node} ran in {each.ran_in} of {each.dead_jobs} dead jobs, and "
                f"is a suspect in {each.suspect_in}; the chance of that is {each.chance:.1g}"
            )
        yield from ["No node is in more of these jobs than chance explains."] * (
            not result.recurring
        )
    if result.plan and result.conclusion:
        yield ""
        yield from _conclusion_lines(result, result.plan, result.conclusion)
    if result.plan and (not result.conclusion or result.conclusion.not_ruled_out):
        yield ""
        yield from _test_lines(result.plan, command, if_drained)
