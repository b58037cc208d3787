"""compare: one run with another, or the nodes or GPUs of one."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click

from gpumuster.commands.common import (
    Files,
    answer,
    examples,
    files_argument,
    json_option,
    limits_of,
    output_option,
    page_destination,
    page_options,
    percent,
    site_option,
    status,
)
from gpumuster.file.merge import load_all
from gpumuster.file.results import InputError, open_run
from gpumuster.machine.site import Site
from gpumuster.verdict.compare import compare
from gpumuster.verdict.present import verdict
from gpumuster.verdict.trends import card_or_slot, trends
from gpumuster.views import printing
from gpumuster.views.export import to_json
from gpumuster.views.report.destination import Destination
from gpumuster.views.side_by_side import side_by_side


@click.command(
    "compare",
    epilog=examples(
        "compare before.h5 after.h5",
        "compare jan.h5 feb.h5 mar.h5",
        "compare fleet.h5 --nodes n1,n2",
        "compare fleet.h5 --nodes 'n[1-4],n9' -o nodes.html",
    ),
)
@files_argument
@click.option(
    "--nodes", metavar="LIST", help="Set these nodes of one run side by side, as n[1-4],n9."
)
@click.option("--gpus", metavar="A,B,...", help="Or these GPUs, by the start of their UUIDs.")
@click.option(
    "--limit",
    type=percent,
    default="3.5",
    metavar="PERCENT",
    help="The smallest change in a GPU that counts (default: 3.5).",
)
@site_option
@json_option
@output_option("Also write an HTML page.")
@page_options
def compare_command(
    files: Files,
    nodes: str | None,
    gpus: str | None,
    limit: float,
    site: Site,
    as_json: bool,
    output: Path | None,
    plots: Path | None,
    plot_format: str,
) -> int:
    """Say what changed from the first run to the last. More FILES add each GPU's trend."""
    page = page_destination(files, output, plots, plot_format)
    if nodes is not None and gpus is not None:
        raise InputError("give --nodes or --gpus, not both")
    if nodes is not None:
        return _parts_of_one_run(files, "node", nodes, as_json, page)
    if gpus is not None:
        return _parts_of_one_run(files, "gpu", gpus, as_json, page)
    return _run_against_run(files, limit, site, as_json, page)


def _parts_of_one_run(
    files: Files, by: str, names: str, as_json: bool, page: Destination | None
) -> int:
    run = load_all(files)
    sides = side_by_side(run, by, names)
    if page:
        from gpumuster.views.report.side_by_side_page import write_side_by_side

        write_side_by_side(run, sides, page)
    return answer(to_json(list(sides.records())).splitlines() if as_json else sides.lines())


def _run_against_run(
    files: Files, limit: float, site: Site, as_json: bool, page: Destination | None
) -> int:
    if len(files) < 2:
        raise InputError("compare needs two files, oldest first, or one with --nodes or --gpus")
    limits = limits_of(limit, None)
    runs = [open_run(path) for path in files]
    waived = verdict(runs[-1], site=site).waived if site.waivers else []
    comparison = compare(runs[0], runs[-1], limits.warn, waived)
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
    if page:
        from gpumuster.views.report.over_time import write_comparison

        write_comparison(runs, comparison, trend, notes, page)
    return answer(
        to_json(whole).splitlines()
        if as_json
        else [*lines, *printing.comparison_lines(comparison)],
        status(comparison.regressed, runs[-1].complete),
    )
