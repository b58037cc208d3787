"""Writes a file so that a failure leaves the old one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpumuster.results import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once it is whole."""
    target = path.resolve()
    temporary = target.with_name(f".gpumuster-{secrets.token_hex(4)}.partial")
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"{path} is not a regular file; give -o a file's name")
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
        raise InputError(f"cannot write {path}: {reason}; give -o another path") from error
