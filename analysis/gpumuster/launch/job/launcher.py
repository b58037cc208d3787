"""What a job needs of whatever starts its ranks."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from gpumuster.launch.job.results_file import ResultsFile


@dataclass(frozen=True)
class Launch:
    # The words before the program's own.
    command: list[str]
    environment: dict[str, str]
    nodes: int
    # What to do if it starts nothing.
    cure: str
    # Whether a scheduler runs it, and so signals every process and keeps a log with room for more.
    is_batch_job: bool


class Launcher(Protocol):
    def __call__(
        self, command: list[str], inherited: dict[str, str], file: ResultsFile, scratch: Path
    ) -> Launch:
        """Starts nothing yet. `scratch` is a folder that outlasts the launch."""


def value_of(arguments: list[str], flag: str, short: str | None = None) -> str | None:
    """What `gpumuster run` will read for that option. It is left to refuse what is wrong."""
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if argument in (flag, short):
            return following
        for prefix in filter(None, (f"{flag}=", short)):
            if argument.startswith(prefix):
                return argument.removeprefix(prefix)
    return None


def is_on_gpus(command: list[str]) -> bool:
    return (value_of(command, "--device") or "").lower() != "cpu"
