"""compare, history and ticket."""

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
    page_options,
    percent,
    status,
)
from gpumuster.file.merge import load_all, load_with_paths
from gpumuster.file.results import InputError, open_run
from gpumuster.launch.schedulers import SCHEDULER
from gpumuster.verdict.compare import compare
from gpumuster.verdict.history import history_lines, history_of
from gpumuster.verdict.present import verdict
from gpumuster.verdict.timeline import Timeline
from gpumuster.verdict.trends import card_or_slot, trends
from gpumuster.views import printing
from gpumuster.views.export import to_json
from gpumuster.views.side_by_side import side_by_side
from gpumuster.views.ticket import ticket_lines


def _check_page(files: Files, output: Path | None, plots: Path | None) -> None:
    if output:
        check_output(output, files)
    elif plots:
        raise InputError("--plots saves the figures of a page; name the page with -o")


def _timeline(files: Files, limits: Limits, baseline: Path | None) -> tuple[Timeline, list[Path]]:
    run, paths = load_with_paths(files)
    if "" in run.start_times:
        raise InputError(
            f"{paths[run.start_times.index('')]} does not say when it was run, so it has no place "
            "in time; leave it out"
        )
    timeline = Timeline(run, limits, open_run(baseline) if baseline else None)
    for job in (job for step in timeline.steps if step.is_unlike for job in step.round.jobs):
        date = text.date(run.start_times[job])
        complain(f"{baseline} has nothing like the run of {date} in {paths[job]}")
    return timeline, paths


@click.command(
    "compare",
    epilog=examples(
        "compare before.h5 after.h5",
        "compare jan.h5 feb.h5 mar.h5",
        "compare fleet.h5 --nodes n1,n2",
    ),
)
@files_argument
@click.option("--nodes", metavar="A,B", help="Set two nodes of one run side by side.")
@click.option("--gpus", metavar="A,B", help="Or two GPUs, by the start of their UUIDs.")
@click.option(
    "--limit",
    type=percent,
    default="3.5",
    metavar="PERCENT",
    help="The smallest change in a GPU that counts (default: 3.5).",
)
@json_option
@output_option("Also write an HTML page.")
@page_options
def compare_command(
    files: Files,
    nodes: str | None,
    gpus: str | None,
    limit: float,
    as_json: bool,
    output: Path | None,
    plots: Path | None,
    plot_format: str,
) -> int:
    """Say what changed from the first run to the last. More FILES add each GPU's trend."""
    _check_page(files, output, plots)
    if nodes is not None or gpus is not None:
        if output:
            raise InputError("-o is for comparing runs; leave it out with --nodes and --gpus")
        names = [name.strip() for name in (nodes or gpus or "").split(",")]
        if len(names) != 2 or (nodes and gpus):
            raise InputError("name exactly two, as --nodes n1,n2 or --gpus GPU-1a2b,GPU-3c4d")
        times = side_by_side(load_all(files), "node" if nodes else "gpu_uuid", (names[0], names[1]))
        return answer(
            to_json(text.records(times)).splitlines()
            if as_json
            else printing.side_by_side_lines(times, names)
        )
    if len(files) < 2:
        raise InputError("compare needs two files, oldest first, or one with --nodes or --gpus")
    limits = limits_of(limit, None)
    runs = [open_run(path) for path in files]
    comparison = compare(runs[0], runs[-1], limits.warn)
    whole = {"regression": comparison.regressed, **asdict(comparison)}
    notes = [
        f"note: {path} is incomplete"
        for path, run in zip(files, runs, strict=True)
        if not run.complete
    ]
    lines, trend = list(notes), []
    if len(runs) > 2:
        shares = trends(runs)
        whole["trends"] = [
            {"gpu_uuid": uuid, "case": case, "changes": changes}
            for (uuid, case), *changes in shares.itertuples()
        ]
        whole["card_or_slot"] = card_or_slot([verdict(run, limits) for run in runs])
        trend = printing.trend_table(shares, runs)
        lines += [*printing.trend_lines(trend), "", *whole["card_or_slot"]]
        notes += whole["card_or_slot"]
    if output:
        from gpumuster.views.report.over_time import write_comparison
        from gpumuster.views.report.writing import Destination

        write_comparison(runs, comparison, trend, notes, Destination(output, plots, plot_format))
    return answer(
        to_json(whole).splitlines()
        if as_json
        else [*lines, *printing.comparison_lines(comparison)],
        status(comparison.regressed, runs[-1].complete),
    )


@click.command(
    "history", epilog=examples("history results/*.h5", "history results/*.h5 -o history.html")
)
@files_argument
@limit_options
@baseline_option
@json_option
@output_option("Also write an HTML page.")
@page_options
def history_command(
    files: Files,
    warn: float | None,
    fail: float | None,
    baseline: Path | None,
    as_json: bool,
    output: Path | None,
    plots: Path | None,
    plot_format: str,
) -> int:
    """Say by date and node what failed, was repaired, comes back or is getting worse."""
    _check_page((*files, baseline) if baseline else files, output, plots)
    timeline, paths = _timeline(files, limits_of(warn, fail), baseline)
    history = history_of(timeline, paths)
    if output:
        from gpumuster.views.report.over_time import write_history
        from gpumuster.views.report.writing import Destination

        write_history(timeline, history, Destination(output, plots, plot_format))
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
@output_option("Write the ticket to this file.")
def ticket_command(
    files: Files,
    gpu: str | None,
    node: str | None,
    warn: float | None,
    fail: float | None,
    baseline: Path | None,
    output: Path | None,
) -> int:
    """Write what a vendor asks for about one GPU or node."""
    if (gpu is None) == (node is None):
        raise InputError("name one part, with --gpu UUID or --node NAME")
    if output:
        check_output(output, (*files, baseline) if baseline else files)
    timeline, paths = _timeline(files, limits_of(warn, fail), baseline)
    lines = ticket_lines(timeline, paths, gpu, node and node.strip(), SCHEDULER.job_command)
    return deliver(lines, output)
