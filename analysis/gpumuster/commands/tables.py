"""summary, export and merge."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from gpumuster import text
from gpumuster.commands.common import (
    Files,
    answer,
    check_output,
    examples,
    files_argument,
)
from gpumuster.file.merge import load_all, merge_files
from gpumuster.file.results import InputError
from gpumuster.views.export import export
from gpumuster.views.summary import summarize


@click.command("summary", epilog=examples("summary fleet.h5"))
@files_argument
@click.option(
    "--brief", is_flag=True, help="Only the fastest case of each benchmark that has a rate."
)
def summary_command(files: Files, brief: bool) -> int:
    """Print the table of results."""
    return answer(summarize(load_all(files), brief).splitlines())


@click.command(
    "export",
    epilog=examples(
        "export fleet.h5 --format csv > fleet.csv", "export fleet.h5 --format json --table evidence"
    ),
)
@files_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "json"], case_sensitive=False),
    default="csv",
    show_default=True,
)
@click.option(
    "--table",
    default="results",
    show_default=True,
    help="Results and evidence come joined with their ranks and cases.",
)
def export_command(files: Files, form: str, table: str) -> int:
    """Print a table as CSV or JSON."""
    export(load_all(files), table, form, sys.stdout)
    return answer([])


@click.command("merge", epilog=examples("merge gpumuster-*.h5 -o fleet.h5"))
@files_argument
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), required=True, help="The joined file."
)
@click.option("--force", is_flag=True, help="Replace it if it exists.")
def merge_command(files: Files, output: Path, force: bool) -> int:
    """Join the files of separate jobs into one."""
    check_output(output, files)
    if output.exists() and not force:
        raise InputError(
            f"{output} exists; choose another name with -o, or replace it with --force"
        )
    return answer([f"{text.plural(merge_files(files, output), 'rank')} in {output}"])
