"""Runs the ranks, and keeps what they say."""

from __future__ import annotations

import re
import signal
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from types import FrameType

from gpumuster.launch.job import log
from gpumuster.launch.job.launcher import Launch

SECONDS_TO_STOP = 20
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


def handle_stop_signals(handler: Callable[[int, FrameType | None], object]) -> None:
    for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        # Under nohup, the end of the terminal is not that of the job.
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, handler)


def _stop(launch: Launch, launcher: subprocess.Popen[bytes]) -> None:
    if launch.stop_command:
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run(
                launch.stop_command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                start_new_session=True,
                timeout=SECONDS_TO_STOP,
                check=True,
            )
            launcher.wait(SECONDS_TO_STOP)
    launcher.terminate()


def run_ranks(launch: Launch) -> Run:
    """Findings go to the log at once, since neither the file nor this process may last."""
    run = Run()
    # mpirun takes a second signal as the order to kill, so it must not get ours and the terminal's.
    with subprocess.Popen(
        launch.command,
        cwd=launch.folder,
        env=launch.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        start_new_session=not launch.is_batch_job,
    ) as launcher:

        def outlive(*_: object) -> None:
            """The ranks then save what they have."""
            if not run.stopped and not launch.is_batch_job:
                threading.Thread(target=_stop, args=(launch, launcher), daemon=True).start()
            run.stopped = True

        handle_stop_signals(outlive)
        for line in launcher.stdout or ():
            run.lines.append(line)
            if _FINDING.search(line):
                log.write(line)
    run.status = launcher.returncode
    return run
