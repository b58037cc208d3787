"""Writes a file so that a failure leaves the old one."""

import io
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpumuster.file.results import InputError


@contextmanager
def replacing(path: Path, option: str = "-o") -> Iterator[Path]:
    """A temporary path that takes the place of `path` once it is whole."""
    target = path.resolve()
    temporary = target.with_name(f".gpumuster-{secrets.token_hex(4)}.partial")
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"{path} is not a regular file; give {option} another path")
        temporary.touch()
        try:
            yield temporary
            with temporary.open("rb") as written:
                os.fsync(written.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"cannot write {path}: {reason}; give {option} another path") from error


class PatientFile(io.FileIO):
    """Keeps a failed write to itself until it is closed, since HDF5 crashes after meeting one."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "w+")
        self.failure: OSError | None = None

    def write(self, data: Any) -> int:
        whole = rest = memoryview(data).cast("B")
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return 0

    def __exit__(self, *details: object) -> None:
        self.close()
        if self.failure:
            raise self.failure
