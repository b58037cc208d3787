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
from gpumuster.launch.job.allocation import own_allocation
from gpumuster.launch.job.conclusion import conclude
from gpumuster.launch.job.environment import for_open_mpi
from gpumuster.launch.job.launcher import CURE, launch_for
from gpumuster.launch.job.local import LOCAL_CURE, local_launch
from gpumuster.launch.job.programs import find_program, options_of_run
from gpumuster.launch.job.results_file import ResultsFile
from gpumuster.launch.job.run import run_ranks
from gpumuster.launch.job.status import SetUpError, Status
from gpumuster.launch.job.tasks import tasks_by_node
from gpumuster.text import plural
from gpumuster_native.libraries import with_libraries_for

HELP = """\
Usage: gpumuster-job [OPTIONS]

Measures every GPU of this Slurm allocation, or else of this machine, and ends with the report and
the verdict.

{options}

Examples:
  gpumuster-job --suite quick
  salloc --nodes=4 --exclusive gpumuster-job -o fleet.h5

Exit status: 0 all well, 1 a finding, 2 wrong usage or set-up, 3 cut short."""


def value_of(arguments: list[str], flag: str, short: str | None = None) -> str | None:
    """What `gpumuster run` will read for that option. It is left to refuse what is wrong."""
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if argument in (flag, short):
            return following
        for prefix in filter(None, (f"{flag}=", short)):
            if argument.startswith(prefix):
                return argument.removeprefix(prefix)
    return None


def _is_on_gpus(command: list[str]) -> bool:
    return (value_of(command, "--device") or "").lower() != "cpu"


def _in_slurm(command: list[str], file: ResultsFile, environment: dict[str, str]) -> Status:
    allocation = own_allocation(environment)
    expected = value_of(command, "--expect-gpus") or ""
    tasks = tasks_by_node(
        allocation, _is_on_gpus(command), int(expected) if expected.isdecimal() else 0
    )
    log.say(
        f"Job {allocation.job}, try {allocation.restarts + 1}: "
        f"{plural(sum(tasks.values()), 'task')} on {allocation.node_list}, where Slurm gave it "
        f"{plural(sum(node.gpus for node in allocation.nodes), 'GPU')}."
    )
    file.keep_earlier_try(allocation.restarts)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        run = run_ranks(launch_for(allocation, tasks, environment, Path(scratch)), command)
    return conclude(run, file, ["summary", "report"], len(allocation.nodes), CURE)


def _on_this_machine(command: list[str], file: ResultsFile, environment: dict[str, str]) -> Status:
    run = run_ranks(local_launch(command, _is_on_gpus(command), environment), command)
    return conclude(run, file, ["summary --brief", "report"], 1, LOCAL_CURE)


def _measure(arguments: list[str]) -> Status:
    if "--version" in arguments:
        log.say(f"gpumuster-job {__version__}")
        return Status.OK
    program = find_program("gpumuster")
    if {"-h", "--help"} & set(arguments):
        log.say(HELP.format(options=options_of_run(program)))
        return Status.OK
    job = os.environ.get("SLURM_JOB_ID", "")
    command = [str(program), "run", *arguments]
    if (output := value_of(command, "--output", "-o")) is None:
        name = job or time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        output = os.environ.get("GPUMUSTER_OUTPUT") or f"gpumuster-{name}.h5"
        command += ["-o", output]
    environment = with_libraries_for(program, for_open_mpi(os.environ))
    return (_in_slurm if job else _on_this_machine)(command, ResultsFile(output, job), environment)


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
