"""Runs the ranks, and keeps what they say."""

from __future__ import annotations

import re
import signal
import subprocess
from dataclasses import dataclass, field

from gpumuster.launch.job import log
from gpumuster.launch.job.launcher import Launch

# A launcher may put the rank's label first.
_FINDING = re.compile(
    rb"(?:^|:)\s*(?:wrong|failed|timeout|lost): (?:rank |node |.* the part at fault$)"
)
_SAVED = re.compile(rb"(?:^|:)\s*(?:Results|The results so far are) in ")


@dataclass
class Run:
    # The launcher's, which is 1 also where it or MPI fails.
    status: int = 0
    # By scancel, the time limit or Ctrl-C.
    stopped: bool = False
    lines: list[bytes] = field(default_factory=list)

    @property
    def findings(self) -> list[bytes]:
        return list(filter(_FINDING.search, self.lines))

    @property
    def saved(self) -> bool:
        return any(map(_SAVED.search, self.lines))


def run_ranks(launch: Launch, command: list[str]) -> Run:
    """Findings go to the log at once, since neither the file nor this process may last."""
    run = Run()
    # mpirun takes a second signal as the order to kill, so it must not get ours and the terminal's.
    with subprocess.Popen(
        [*launch.command, *command],
        env=launch.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        start_new_session=not launch.is_batch_job,
    ) as launcher:

        def outlive(*_: object) -> None:
            """The ranks then save what they have."""
            if not run.stopped and not launch.is_batch_job:
                launcher.terminate()
            run.stopped = True

        for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            # Under nohup, the end of the terminal is not that of the job.
            if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:
                signal.signal(stop, outlive)
        for line in launcher.stdout or ():
            run.lines.append(line)
            if _FINDING.search(line):
                log.write(line)
    run.status = launcher.returncode
    return run
