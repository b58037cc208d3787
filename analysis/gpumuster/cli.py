"""The gpumuster-analyze command."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from contextlib import suppress

import click

from gpumuster import __version__
from gpumuster.commands import compare, judging, over_time, postmortem, site, tables
from gpumuster.commands.common import complain, examples
from gpumuster.file.results import OUT_OF_MEMORY, InputError
from gpumuster.verdict.result import CUT_SHORT, USAGE


@click.group(
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=False,
    commands=[
        judging.verdict_command,
        judging.report_command,
        compare.compare_command,
        over_time.history_command,
        over_time.ticket_command,
        postmortem.postmortem_command,
        site.site_command,
        tables.summary_command,
        tables.export_command,
        tables.merge_command,
    ],
    epilog=examples(
        "verdict fleet.h5", "compare before.h5 after.h5", "report fleet.h5 -o fleet.html"
    ),
)
@click.version_option(__version__, message="gpumuster-analyze %(version)s")
def analyze() -> None:
    """Reads the results of `gpumuster run`. Several FILES count as one run, except for compare,
    history and ticket.

    Exit status: 0 all well, 1 a finding, 2 wrong usage or input, 3 no finding, but the run was cut
    short or left something untested. Only verdict, compare, history and postmortem give 1 or 3.
    """


def _run() -> int:
    """Python's own status for an error is 1, which here would mean a finding."""
    try:
        return int(analyze.main(prog_name="gpumuster-analyze", standalone_mode=False))
    except click.ClickException as error:
        complain(f"{error.format_message()} See `gpumuster-analyze --help`.")
    except (InputError, OSError) as error:
        complain(str(error))
    except ImportError as error:
        complain(f"{error}; install the package with what it needs: pip install ./analysis")
    except MemoryError:
        complain(OUT_OF_MEMORY)
    except click.Abort:
        return CUT_SHORT
    except Exception as error:
        complain(f"cannot use this input ({error!r}); if it is a sound results file, report this")
    return USAGE


def main() -> None:
    # End quietly when the reader of a pipe, such as head, has had enough.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # A large run makes millions of small objects, and no cycles among them.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    else:
        # It was closed. Writing to this fails as writing to that would.
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    code = _run()
    # Python would try a stream that has failed once more, and then exit with 120.
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.close()
    sys.exit(code)
