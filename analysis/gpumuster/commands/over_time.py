"""history and ticket."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click

from gpumuster import text
from gpumuster.checks.peers import Limits
from gpumuster.commands.common import (
    Files,
    answer,
    baseline_option,
    check_output,
    complain,
    deliver,
    examples,
    files_argument,
    json_option,
    limit_options,
    limits_of,
    output_option,
    page_destination,
    page_options,
    scheduler_option,
    site_option,
    status,
)
from gpumuster.file.merge import load_with_paths
from gpumuster.file.results import InputError, open_run
from gpumuster.launch.schedulers import Scheduler
from gpumuster.machine.site import Site
from gpumuster.verdict.history import history_lines, history_of
from gpumuster.verdict.timeline import Timeline
from gpumuster.views.export import to_json
from gpumuster.views.ticket import ticket_lines


def _timeline(
    files: Files, limits: Limits, baseline: Path | None, site: Site
) -> tuple[Timeline, list[Path]]:
    run, paths = load_with_paths(files)
    if "" in run.start_times:
        raise InputError(
            f"{paths[run.start_times.index('')]} does not say when it was run, so it has no place "
            "in time; leave it out"
        )
    timeline = Timeline(run, limits, open_run(baseline) if baseline else None, site)
    for job in (job for step in timeline.steps if step.is_unlike for job in step.round.jobs):
        date = text.date(run.start_times[job])
        complain(f"{baseline} has nothing like the run of {date} in {paths[job]}")
    return timeline, paths


@click.command(
    "history", epilog=examples("history results/*.h5", "history results/*.h5 -o history.html")
)
@files_argument
@limit_options
@baseline_option
@site_option
@json_option
@output_option("Also write an HTML page.")
@page_options
def history_command(
    files: Files,
    warn: float | None,
    fail: float | None,
    baseline: Path | None,
    site: Site,
    as_json: bool,
    output: Path | None,
    plots: Path | None,
    plot_format: str,
) -> int:
    """Say by date and node what failed, was repaired, comes back or is getting worse."""
    page = page_destination((*files, baseline) if baseline else files, output, plots, plot_format)
    timeline, paths = _timeline(files, limits_of(warn, fail), baseline, site)
    history = history_of(timeline, paths)
    if page:
        from gpumuster.views.report.over_time import write_history

        write_history(timeline, history, page)
    return answer(
        to_json(asdict(history)).splitlines() if as_json else history_lines(history),
        status(history.has_failure, True),
    )


@click.command(
    "ticket",
    epilog=examples("ticket fleet.h5 --gpu GPU-1a2b", "ticket results/*.h5 --node n3 -o n3.txt"),
)
@files_argument
@click.option(
    "--gpu", metavar="UUID", help="A GPU, by its UUID, the start of that, or its serial number."
)
@click.option("--node", metavar="NAME", help="Or a whole node.")
@limit_options
@baseline_option
@site_option
@scheduler_option
@output_option("Write the ticket to this file.")
def ticket_command(
    files: Files,
    gpu: str | None,
    node: str | None,
    warn: float | None,
    fail: float | None,
    baseline: Path | None,
    site: Site,
    scheduler: Scheduler,
    output: Path | None,
) -> int:
    """Write what a vendor asks for about one GPU or node."""
    if (gpu is None) == (node is None):
        raise InputError("name one part, with --gpu UUID or --node NAME")
    if output:
        check_output(output, (*files, baseline) if baseline else files)
    timeline, paths = _timeline(files, limits_of(warn, fail), baseline, site)
    lines = ticket_lines(timeline, paths, gpu, node and node.strip(), scheduler.job_command)
    return deliver(lines, output)
