"""Tells this run's results file from whatever else lies at its path."""

from __future__ import annotations

from itertools import count
from pathlib import Path

import h5py

from gpumuster.launch.job import log


class ResultsFile:
    """Make it before the run. `job` is Slurm's id, and empty outside Slurm."""

    def __init__(self, name: str, job: str) -> None:
        self.name = name
        # The folder may be removed and made anew while the job runs.
        self.path = Path(name).absolute()
        self._job = job
        self._before = self._identity()

    def keep_earlier_try(self, restarts: int) -> None:
        """Moves aside what this job left before it was requeued."""
        if restarts == 0 or self._job_in_file() != self._job:
            return
        path = self.path.resolve()
        names = (path.with_stem(f"{path.stem}-try{number}") for number in count(restarts))
        kept = path.rename(next(name for name in names if not name.exists()))
        if (report := self.path.with_suffix(".html")).exists():
            report.rename(kept.with_suffix(".html"))
        log.say(f"The results of the try before are now in {kept}")

    def is_of_this_run(self) -> bool:
        # A rank in a container may not know its job.
        return self._identity() != self._before and self._job_in_file() in (self._job, "")

    def nodes_with_ranks(self) -> int:
        with h5py.File(self.path, "r", locking=False) as file:
            return len(set(file["ranks/node"][:]))

    def _identity(self) -> tuple[int, int] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    def _job_in_file(self) -> str | None:
        try:
            with h5py.File(self.path, "r", locking=False) as file:
                return str(file.attrs.get("job", ""))
        except OSError:
            return None
