"""Reads gpumuster results files, and judges the GPUs in them."""

import sys

from gpumuster import process

try:
    if process.is_command():
        process.make_room_for_numpy()
    from gpumuster.checks.peers import Limits
    from gpumuster.checks.plain_table import judge
    from gpumuster.file.results import InputError, Run, load
    from gpumuster.machine.site_file import load_site
    from gpumuster.verdict.findings import Finding
    from gpumuster.verdict.present import verdict
    from gpumuster.verdict.result import Verdict
except (ImportError, MemoryError) as error:
    # As the command, a broken installation must not exit with 1, which means a finding.
    if not process.is_command():
        raise
    print(
        f"gpumuster-analyze: cannot load its libraries ({error!r}); "
        "install it again, or give it more memory",
        file=sys.stderr,
    )
    sys.exit(2)

__version__ = "1.1.0"
__all__ = [
    "Finding",
    "InputError",
    "Limits",
    "Run",
    "Verdict",
    "judge",
    "load",
    "load_site",
    "verdict",
]
