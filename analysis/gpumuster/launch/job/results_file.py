"""Tells this run's results file from whatever else lies at its path."""

from __future__ import annotations

import tempfile
from itertools import count
from pathlib import Path

import h5py

from gpumuster.launch.job import log
from gpumuster.launch.job.status import SetUpError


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
        kept = self.path.resolve().rename(self.name_for_a_try(restarts))
        if (report := self.path.with_suffix(".html")).exists():
            report.rename(kept.with_suffix(".html"))
        log.say(f"The results of the try before are now in {kept}")

    def name_for_a_try(self, first: int) -> Path:
        path = self.path.resolve()
        names = (path.with_stem(f"{path.stem}-try{number}") for number in count(first))
        return next(name for name in names if not name.exists())

    def check_usable(self, may_replace: bool) -> None:
        """As the first rank does, where it writes the file itself."""
        if not self.name or (self.path.exists() and not self.path.is_file()):
            raise SetUpError(f"the output path {self.name} is not a regular file; give -o a file")
        if self.path.exists() and not may_replace:
            raise SetUpError(
                f"{self.name} exists; choose another name with -o, or replace it with --force"
            )
        try:
            tempfile.TemporaryFile(dir=self.path.resolve().parent).close()
        except OSError as error:
            raise SetUpError(
                f"cannot write {self.name}: {error.strerror}; give -o a path in a folder that "
                "exists and is writable"
            ) from error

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
