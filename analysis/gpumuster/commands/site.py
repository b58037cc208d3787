"""site."""

from __future__ import annotations

from pathlib import Path

import click

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.peers import Limits
from gpumuster.commands.common import (
    Files,
    complain,
    deliver,
    examples,
    files_argument,
    output_option,
)
from gpumuster.file.errors import InputError
from gpumuster.file.merge import load_all
from gpumuster.verdict.present import verdict
from gpumuster.views.site_draft import draft_lines


@click.command("site", epilog=examples("site fleet.h5 -o site.toml"))
@files_argument
@output_option("Write it to this file, which must be new.")
def site_command(files: Files, output: Path | None) -> int:
    """Draft a site file from a good run. Nodes that fail are left out."""
    if output and output.exists():
        raise InputError(f"{output} exists, and may hold your waivers; choose another -o")
    run = load_all(files)
    failing = verdict(run).flagged_nodes()
    if not (nodes := text.in_natural_order(set(run.ranks["node"]) - {"", *failing})):
        raise InputError("no node of this run passes; draft the site file from a good run")
    if failing:
        complain(f"left out, since they fail: {text.host_list(failing)}")
    return deliver(draft_lines(Facts(run, Limits()), nodes), output)
