"""The options that several commands have, and how an answer is delivered."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click

from gpumuster import text
from gpumuster.checks.peers import Limits
from gpumuster.file.output import replacing
from gpumuster.file.results import InputError
from gpumuster.launch.schedulers import SCHEDULERS
from gpumuster.machine.site import NO_SITE
from gpumuster.machine.site_file import load_site
from gpumuster.verdict.result import CUT_SHORT, FINDING, OK, USAGE
from gpumuster.views.report.destination import Destination

Command = TypeVar("Command", bound=Callable[..., Any])
Files = tuple[Path, ...]

files_argument = click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
baseline_option = click.option(
    "--baseline",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also hold the GPUs against those of their model in this earlier run.",
)
scheduler_option = click.option(
    "--scheduler",
    type=click.Choice(list(SCHEDULERS), case_sensitive=False),
    default="slurm",
    callback=lambda _context, _option, name: SCHEDULERS[name],
    help="Whose commands to print (default: slurm).",
)
site_option = click.option(
    "--site",
    envvar="GPUMUSTER_SITE",
    metavar="FILE",
    callback=lambda _context, _option, path: load_site(path) if path else NO_SITE,
    help="The site file, with the contract and the waivers (default: $GPUMUSTER_SITE).",
)


def percent(value: str | float) -> float:
    try:
        return float(str(value).strip().removesuffix("%")) / 100
    except ValueError:
        raise ValueError(f"'{value}' is not a percentage, such as 3.5") from None


def limit_options(command: Command) -> Command:
    for name, default in (("fail", Limits.fail), ("warn", Limits.warn)):
        help_text = (
            f"How much longer than GPUs of the same model a GPU must take to {name} "
            f"(default: {100 * default:g})."
        )
        command = click.option(f"--{name}", type=percent, metavar="PERCENT", help=help_text)(
            command
        )
    return command


def limits_of(warn: float | None, fail: float | None) -> Limits:
    """A limit that is not given makes way for one that is."""
    if warn is None:
        warn = Limits.warn if fail is None else min(Limits.warn, fail)
    return Limits(warn, max(Limits.fail, warn) if fail is None else fail)


def examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  gpumuster-analyze {line}" for line in lines)


def complain(message: str) -> None:
    with suppress(OSError):
        click.echo(f"gpumuster-analyze: {text.printable(message)}", err=True)


def answer(lines: Iterable[str], code: int = OK) -> int:
    """Prints them. An answer that was not delivered is an error, unless it is a finding."""
    try:
        sys.stdout.writelines(f"{text.printable(line)}\n" for line in lines)
        sys.stdout.flush()
    except OSError as error:
        complain(f"cannot write the answer: {error.strerror}")
        return FINDING if code == FINDING else USAGE
    return code


def status(finding: bool, complete: bool) -> int:
    return FINDING if finding else OK if complete else CUT_SHORT


def check_output(output: Path, inputs: Files) -> None:
    if output.resolve() in {path.resolve() for path in inputs}:
        raise InputError(f"{output} is one of the input files; give -o another name")


def page_destination(
    inputs: Files, output: Path | None, plots: Path | None, plot_format: str
) -> Destination | None:
    """None where no page is asked for."""
    if output:
        check_output(output, inputs)
        return Destination(output, plots, plot_format)
    if plots:
        raise InputError("--plots saves the figures of a page; name the page with -o")
    return None


def output_option(about: str) -> Callable[[Command], Command]:
    return click.option(
        "-o", "--output", type=click.Path(path_type=Path), metavar="FILE", help=about
    )


def page_options(command: Command) -> Command:
    """For the figures of a command that writes a page."""
    forms = click.Choice(["png", "svg", "pdf"], case_sensitive=False)
    command = click.option(
        "--plot-format",
        type=forms,
        default="png",
        show_default=True,
        help="The form of those files.",
    )(command)
    return click.option(
        "--plots",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="Also save each figure there.",
    )(command)


def deliver(lines: Iterable[str], output: Path | None, code: int = OK) -> int:
    """As `answer`, or into a file that holds either all of them or what it held before."""
    if output is None:
        return answer(lines, code)
    try:
        with (
            replacing(output) as temporary,
            temporary.open("w", encoding="utf-8", errors="backslashreplace") as file,
        ):
            file.writelines(f"{text.printable(line)}\n" for line in lines)
    except InputError as error:
        complain(str(error))
        return FINDING if code == FINDING else USAGE
    return code
