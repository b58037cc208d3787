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
    json_option,
)
from gpumuster.file.merge import load_all, merge_files
from gpumuster.file.results import InputError
from gpumuster.views.export import export, to_json
from gpumuster.views.key_time_tables import as_data
from gpumuster.views.key_times import key_times
from gpumuster.views.summary import summarize, summarize_by


@click.command(
    "summary",
    epilog=examples(
        "summary fleet.h5", "summary fleet.h5 --by node", "summary *.h5 --by gpu --json"
    ),
)
@files_argument
@click.option(
    "--by",
    type=click.Choice(["node", "gpu"], case_sensitive=False),
    help="The init, reset, kernel, sum and dot times of each, side by side.",
)
@click.option(
    "--brief",
    is_flag=True,
    help="Only the fastest case of each benchmark that has a rate. With --by, only the spread.",
)
@json_option
def summary_command(files: Files, by: str | None, brief: bool, as_json: bool) -> int:
    """Print the table of results."""
    if as_json and not by:
        raise InputError(
            "--json needs --by node or --by gpu; for every result, use export --format json"
        )
    run = load_all(files)
    if not by:
        return answer(summarize(run, brief).splitlines())
    if as_json:
        return answer(to_json(as_data(key_times(run), by, with_rows=not brief)).splitlines())
    return answer(summarize_by(run, by, brief))


@click.command(
    "export",
    epilog=examples(
        "export fleet.h5 --format csv > fleet.csv",
        "export fleet.h5 --benchmark sum,dot",
        "export fleet.h5 --benchmark startup --table samples",
        "export fleet.h5 --format json --table evidence",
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
    help="Results, samples and evidence come joined with their ranks and cases.",
)
@click.option(
    "--benchmark",
    "benchmarks",
    multiple=True,
    metavar="NAME,...",
    help="Only these benchmarks. Results then come as with --tidy.",
)
@click.option(
    "--tidy", is_flag=True, help="Only the node, GPU, case, time and rate of each result."
)
def export_command(
    files: Files, form: str, table: str, benchmarks: tuple[str, ...], tidy: bool
) -> int:
    """Print a table as CSV or JSON."""
    export(load_all(files), table, form, sys.stdout, benchmarks or None, tidy)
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
