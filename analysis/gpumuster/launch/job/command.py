"""The gpumuster-job command."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
import time
from pathlib import Path

from gpumuster import __version__
from gpumuster.launch.job import log
from gpumuster.launch.job.conclusion import conclude
from gpumuster.launch.job.environment import for_open_mpi
from gpumuster.launch.job.launcher import Launcher, value_of
from gpumuster.launch.job.local import local_launch
from gpumuster.launch.job.programs import find_program, options_of_run
from gpumuster.launch.job.results_file import ResultsFile
from gpumuster.launch.job.run import run_ranks
from gpumuster.launch.job.slurm import slurm_launch
from gpumuster.launch.job.status import SetUpError, Status
from gpumuster_native.libraries import with_libraries_for

HELP = """\
Usage: gpumuster-job [OPTIONS]

Measures every GPU of this Slurm allocation, or else of this machine, and ends with the report and
the verdict.

{options}

Examples:
  gpumuster-job --suite quick
  salloc --nodes=4 --exclusive gpumuster-job -o fleet.h5

Exit status: 0 all well, 1 a finding, 2 wrong usage or set-up, 3 cut short or untested."""


def _measure(arguments: list[str]) -> Status:
    if "--version" in arguments:
        log.say(f"gpumuster-job {__version__}")
        return Status.OK
    program = find_program("gpumuster")
    if {"-h", "--help"} & set(arguments):
        log.say(HELP.format(options=options_of_run(program)))
        return Status.OK
    job = os.environ.get("SLURM_JOB_ID", "")
    launcher: Launcher = slurm_launch if job else local_launch
    command = [str(program), "run", *arguments]
    if (output := value_of(command, "--output", "-o")) is None:
        name = job or time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        output = os.environ.get("GPUMUSTER_OUTPUT") or f"gpumuster-{name}.h5"
        command += ["-o", output]
    # The verdict is given here, so the ranks need not ask for it.
    environment = with_libraries_for(program, for_open_mpi(os.environ)) | {"GPUMUSTER_ANALYZE": ""}
    file = ResultsFile(output, job)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        launch = launcher(command, environment, file, Path(scratch))
        run = run_ranks(launch, command)
    return conclude(run, file, launch)


def run_job(arguments: list[str]) -> Status:
    # Ignored, as some parents leave it, it would make every child's status 0.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        return _measure(arguments)
    except SetUpError as error:
        log.complain(str(error))
    except OSError as error:
        log.complain(f"{error}; check the job's PATH, folder and GPUMUSTER_LAUNCHER")
    except KeyboardInterrupt:
        return Status.CUT_SHORT
    except Exception as error:
        log.complain(f"the job failed ({error!r}), and no hardware is blamed; report this")
    return Status.SET_UP


def main() -> None:
    status = run_job(sys.argv[1:])
    sys.exit(1 if status == Status.FINDING else status)
