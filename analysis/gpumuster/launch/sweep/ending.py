"""Joins a sweep's files, and gives its one verdict."""

from __future__ import annotations

import pandas as pd

from gpumuster import text
from gpumuster.file.merge import merge_files
from gpumuster.file.results import open_run
from gpumuster.launch.job import log
from gpumuster.launch.job.status import Status
from gpumuster.launch.sweep.planner import Planner
from gpumuster.machine.site import Site
from gpumuster.verdict.present import verdict
from gpumuster.views import printing


def _reasons(planner: Planner) -> dict[str, str]:
    reasons = {}
    for node in planner.state.remaining:
        waited = f" (its job waited for {wait})" if (wait := planner.last_waits.get(node)) else ""
        reasons[node] = planner.why_untested(node) or f"it did not come free in time{waited}"
    return reasons


def conclude(planner: Planner, site: Site) -> Status:
    state, reasons = planner.state, _reasons(planner)
    if not state.tested:
        for reason in dict.fromkeys(reasons.values()):
            nodes = text.host_list(node for node, own in reasons.items() if own == reason)
            log.say(text.printable(f"nothing was tested on {nodes}: {reason}"))
        return Status.CUT_SHORT
    paths = [planner.file_of(job) for job in dict.fromkeys(state.tested.values())]
    missed = pd.DataFrame({"node": list(reasons), "message": list(reasons.values())})
    missed = missed.assign(
        status="skipped", untested="", gpus_seen=0, gpus_expected=0, gpus_allocated=0
    )
    output = planner.settings.folder / "fleet.h5"
    merge_files(paths, output, missed)
    result = verdict(open_run(output), site=site)
    log.say(f"\nResults in {output}\n")
    for line in printing.verdict_lines(result):
        log.say(text.printable(line))
    state.is_concluded = True
    state.save(planner.settings.folder)
    return Status.FINDING if result.flagged() else Status(result.status())
