"""Joins a sweep's files, and gives its one verdict."""

from __future__ import annotations

import pandas as pd

from gpumuster import text
from gpumuster.checks.peers import Limits
from gpumuster.file.merge import merge_files
from gpumuster.file.results import open_run
from gpumuster.launch.job import log
from gpumuster.launch.job.status import Status
from gpumuster.launch.sweep.scheduler import Scheduler
from gpumuster.verdict.result import verdict
from gpumuster.views import printing


def _reasons(scheduler: Scheduler) -> dict[str, str]:
    reasons = {}
    for node in scheduler.state.remaining:
        waited = f" (its job waited for {wait})" if (wait := scheduler.last_waits.get(node)) else ""
        reasons[node] = scheduler.why_untested(node) or f"it did not come free in time{waited}"
    return reasons


def conclude(scheduler: Scheduler) -> Status:
    state, reasons = scheduler.state, _reasons(scheduler)
    if not state.tested:
        for reason in dict.fromkeys(reasons.values()):
            nodes = text.host_list(node for node, own in reasons.items() if own == reason)
            log.say(text.printable(f"nothing was tested on {nodes}: {reason}"))
        return Status.CUT_SHORT
    paths = [scheduler.file_of(job) for job in dict.fromkeys(state.tested.values())]
    missed = pd.DataFrame({"node": list(reasons), "message": list(reasons.values())})
    missed = missed.assign(
        status="skipped", untested="", gpus_seen=0, gpus_expected=0, gpus_allocated=0
    )
    output = scheduler.settings.folder / "fleet.h5"
    merge_files(paths, output, missed)
    result = verdict(open_run(output), Limits())
    log.say(f"\nResults in {output}\n")
    for line in printing.verdict_lines(result):
        log.say(text.printable(line))
    if result.flagged():
        return Status.FINDING
    if any(found.cause == "set-up" for found in result.findings):
        return Status.SET_UP
    return Status.OK if result.complete and not reasons else Status.CUT_SHORT
