"""The gpumuster-job command."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
import time
from contextlib import AbstractContextManager, nullcontext
from functools import reduce
from pathlib import Path

from gpumuster import __version__
from gpumuster.file.errors import InputError
from gpumuster.launch.job import log
from gpumuster.launch.job.conclusion import conclude
from gpumuster.launch.job.environment import for_open_mpi
from gpumuster.launch.job.launcher import Launcher, value_of, without_option
from gpumuster.launch.job.local import local_launch
from gpumuster.launch.job.programs import find_program, options_of_run
from gpumuster.launch.job.results_file import ResultsFile
from gpumuster.launch.job.run import run_ranks
from gpumuster.launch.job.slurm import slurm_launch
from gpumuster.launch.job.ssh.hosts import Host, hosts_in
from gpumuster.launch.job.ssh.launcher import ssh_launcher
from gpumuster.launch.job.status import SetUpError, Status
from gpumuster.machine.site_file import load_site
from gpumuster_native.libraries import with_libraries_for

OWN_OPTIONS = ("--site", "--hosts", "--hostfile")
HELP = """\
Usage: gpumuster-job [--hosts LIST | --hostfile FILE] [OPTIONS]

Measures every GPU of the hosts that you name, or else of this Slurm allocation, or else of this
machine, and ends with the report and the verdict.

Hosts:
  --hosts LIST                reach these by ssh, as 'n[1-4,7]' or ubuntu@10.0.0.5
  --hostfile FILE             the same, from a file with a host on each line

{options}

Examples:
  gpumuster-job --suite quick
  salloc --nodes=4 --exclusive gpumuster-job -o fleet.h5
  gpumuster-job --hosts 'n[1-4]' -o fleet.h5

Exit status: 0 all well, 1 a finding, 2 wrong usage or set-up, 3 cut short or untested."""


def _launcher_for(hosts: list[Host], job: str) -> AbstractContextManager[Launcher]:
    if hosts:
        return ssh_launcher(hosts)
    return nullcontext(slurm_launch if job else local_launch)


def _measure(arguments: list[str]) -> Status:
    if "--version" in arguments:
        log.say(f"gpumuster-job {__version__}")
        return Status.OK
    program = find_program("gpumuster")
    if {"-h", "--help"} & set(arguments):
        log.say(HELP.format(options=options_of_run(program)))
        return Status.OK
    hosts = hosts_in(arguments)
    job = "" if hosts else os.environ.get("SLURM_JOB_ID", "")
    given = value_of(arguments, "--site")
    if site := os.environ.get("GPUMUSTER_SITE", "") if given is None else given:
        load_site(site)
    command = [str(program), "run", *reduce(without_option, OWN_OPTIONS, arguments)]
    if (output := value_of(command, "--output", "-o")) is None:
        name = job or time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        output = os.environ.get("GPUMUSTER_OUTPUT") or f"gpumuster-{name}.h5"
        command += ["-o", output]
    # The verdict is given here, so the ranks need not ask for it or see the site file.
    environment = with_libraries_for(program, for_open_mpi(os.environ))
    environment |= {"GPUMUSTER_ANALYZE": "", "GPUMUSTER_SITE": ""}
    file = ResultsFile(output, job)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        _launcher_for(hosts, job) as launcher,
    ):
        launch = launcher(command, environment, file, Path(scratch))
        while again := launch.follow_up(run := run_ranks(launch)):
            launch = again
    return conclude(run, file, launch, site)


def run_job(arguments: list[str]) -> Status:
    # Ignored, as some parents leave it, it would make every child's status 0.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        return _measure(arguments)
    except (SetUpError, InputError) as error:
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
