"""The options of `gpumuster run` that the launching host must act on itself."""

from __future__ import annotations

from contextlib import suppress

from gpumuster.launch.job.launcher import value_of
from gpumuster.launch.job.status import SetUpError

# That of `gpumuster run`.
DEFAULT_DEADLINE = 120.0
LONGEST_TOPOLOGY = 65 << 20


def deadline_in(command: list[str]) -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(value_of(command, "--deadline") or "")) < float("inf"):
            return seconds
    return DEFAULT_DEADLINE


def topology_in(command: list[str]) -> bytes | None:
    if (path := value_of(command, "--topology")) is None:
        return None
    try:
        with open(path, "rb") as file:
            # The first rank refuses one that is longer.
            return file.read(LONGEST_TOPOLOGY)
    except OSError as error:
        raise SetUpError(
            f"--topology: cannot read {path}: {error.strerror}; give a file on this host"
        ) from error
