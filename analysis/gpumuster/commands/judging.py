"""verdict and report."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from gpumuster import text
from gpumuster.commands.common import (
    Files,
    answer,
    baseline_option,
    check_output,
    complain,
    deliver,
    examples,
    files_argument,
    limit_options,
    limits_of,
    output_option,
    page_options,
    scheduler_option,
    site_option,
)
from gpumuster.commands.machine_options import machine_options
from gpumuster.file.merge import load_all
from gpumuster.file.results import InputError, open_run
from gpumuster.file.tools.reading import load_any
from gpumuster.file.tools.record import Stated
from gpumuster.launch.schedulers import Scheduler
from gpumuster.machine.site import Site
from gpumuster.verdict.actions import drain_reasons
from gpumuster.verdict.present import verdict
from gpumuster.views import formats, printing
from gpumuster.views.report.destination import Destination


@click.command(
    "verdict",
    epilog=examples(
        "verdict fleet.h5",
        "verdict fleet.h5 --drain",
        "verdict fleet.h5 --site site.toml",
        "verdict repaired.h5 --baseline fleet.h5",
        "verdict all_reduce_perf.log --network-gbit-s 3200",
        "verdict fleet.h5 --format prometheus -o gpumuster.prom",
    ),
)
@files_argument
@limit_options
@baseline_option
@site_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "junit", "prometheus"], case_sensitive=False),
    help="The form of the answer (default: text).",
)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option("--exclude", is_flag=True, help="Print only the failing nodes, for sbatch --exclude.")
@click.option("--drain", is_flag=True, help="Print the commands that drain them. It runs none.")
@scheduler_option
@click.option(
    "--strict", is_flag=True, help="Count warnings too, in the exit status, --exclude and --drain."
)
@output_option("Write the answer to this file, all at once.")
@machine_options
def verdict_command(
    files: Files,
    warn: float | None,
    fail: float | None,
    baseline: Path | None,
    site: Site,
    form: str | None,
    as_json: bool,
    exclude: bool,
    drain: bool,
    scheduler: Scheduler,
    strict: bool,
    output: Path | None,
    **machine: Any,
) -> int:
    """Say what to do, and which part is bad, by how much and why. It never drains anything.

    FILES are results files, or the output of nccl-tests, nvbandwidth, nvidia-smi -q [-x],
    nvidia-smi nvlink -s or ibstat. With - it reads such an output from a pipe.
    """
    asked = {
        "--json": as_json and form != "json",
        "--exclude": exclude,
        "--drain": drain,
        "--format": form,
    }
    if len(flags := [flag for flag, is_given in asked.items() if is_given]) > 1:
        raise InputError(f"give {flags[0]} or {flags[1]}, not both")
    if output:
        check_output(output, (*files, baseline) if baseline else files)
    limits = limits_of(warn, fail)
    run, unnamed = load_any(files, Stated(**{key: own for key, own in machine.items() if own}))
    result = verdict(run, limits, open_run(baseline) if baseline else None, site)
    if exclude or drain:
        nodes = result.flagged_nodes(strict)
        if nameless := sorted(unnamed.intersection(nodes)):
            complain(f"{nameless[0]} fails, but does not say which node it is of; give --host")
            return result.status(strict)
        if odd := [repr(node) for node in nodes if not text.is_host_name(node)]:
            complain(f"left out, since they are no plain host names: {', '.join(odd)}")
        lines = (
            scheduler.drain_lines(drain_reasons(result, strict))
            if drain
            else [",".join(filter(text.is_host_name, nodes))]
        )
    elif as_json or form == "json":
        lines = formats.as_json(result, strict).splitlines()
    elif form == "junit":
        lines = formats.as_junit(result, strict).splitlines()
    elif form == "prometheus":
        lines = formats.as_prometheus(run, result).split("\n")
    else:
        lines = printing.verdict_lines(result)
    return deliver(lines, output, result.status(strict))


@click.command(
    "report",
    epilog=examples(
        "report fleet.h5", "report fleet.h5 -o page.html --plots figures --plot-format svg"
    ),
)
@files_argument
@output_option("The page (default: beside the first file, as .html).")
@page_options
@limit_options
@baseline_option
@site_option
def report_command(
    files: Files,
    output: Path | None,
    plots: Path | None,
    plot_format: str,
    warn: float | None,
    fail: float | None,
    baseline: Path | None,
    site: Site,
) -> int:
    """Write one HTML page that works offline, and prints whole."""
    # Matplotlib takes a second to import, which the other commands need not wait for.
    from gpumuster.views.report.page import write_report

    run = load_all(files)
    output = output or files[0].with_suffix(".html")
    check_output(output, (*files, baseline) if baseline else files)
    write_report(
        run,
        limits_of(warn, fail),
        Destination(output, plots, plot_format),
        open_run(baseline) if baseline else None,
        site,
    )
    return answer([f"Report in {output}"])
