"""What a job needs of whatever starts its ranks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from gpumuster.launch.job.results_file import ResultsFile

if TYPE_CHECKING:
    from gpumuster.launch.job.run import Run


@dataclass(frozen=True)
class Launch:
    command: list[str]
    environment: dict[str, str]
    nodes: int
    # What to do if it starts nothing.
    cure: str
    # Whether a scheduler runs it, and so signals every process and keeps a log with room for more.
    is_batch_job: bool
    # Where it works, if not here.
    folder: Path | None = None
    # Tells the ranks to save and end, where the launcher would leave them no time for it.
    stop_command: list[str] | None = None
    # Brings the results to their file, and gives the launch that must follow, if any.
    follow_up: Callable[[Run], Launch | None] = lambda _: None


class Launcher(Protocol):
    def __call__(
        self, command: list[str], inherited: dict[str, str], file: ResultsFile, scratch: Path
    ) -> Launch:
        """Starts no rank yet. `scratch` is a folder that outlasts the launch."""


def value_of(arguments: list[str], flag: str, short: str | None = None) -> str | None:
    """What `gpumuster run` will read for that option. It is left to refuse what is wrong."""
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if argument in (flag, short):
            return following
        for prefix in filter(None, (f"{flag}=", short)):
            if argument.startswith(prefix):
                return argument.removeprefix(prefix)
    return None


def without_option(arguments: list[str], flag: str, short: str | None = None) -> list[str]:
    """One that lacks its value stays, for `gpumuster run` to refuse."""
    kept, rest = [], iter(arguments)
    for argument in rest:
        if argument in (flag, short):
            kept += [argument] * (next(rest, None) is None)
        elif not argument.startswith((f"{flag}=", short or f"{flag}=")):
            kept.append(argument)
    return kept


def is_on_gpus(command: list[str]) -> bool:
    return (value_of(command, "--device") or "").lower() != "cpu"
