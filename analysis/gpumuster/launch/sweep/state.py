"""What a sweep has done so far. It lives in the sweep's folder, so that it can be resumed."""

from __future__ import annotations

import json
import re
import secrets
from dataclasses import asdict, dataclass, field
from datetime import datetime, timezone
from pathlib import Path

from gpumuster.file.output import replacing
from gpumuster.launch.job.status import SetUpError

FILE = "sweep.json"


@dataclass
class State:
    nodes: list[str]
    # Of `gpumuster run`.
    arguments: list[str]
    began: str = field(default_factory=lambda: f"{datetime.now(timezone.utc):%Y-%m-%d %H:%M} UTC")
    # Its jobs' name, by which they are found again.
    name: str = field(default_factory=lambda: f"gpumuster-sweep-{secrets.token_hex(4)}")
    # For each job that has not been collected, the nodes that it may take, or has taken.
    claims: dict[str, list[str]] = field(default_factory=dict)
    # The job that tested each node.
    tested: dict[str, str] = field(default_factory=dict)
    # For each node, the jobs that had it and did not finish it.
    unfinished: dict[str, list[str]] = field(default_factory=dict)
    # Whether its files have been joined, and its verdict given.
    is_concluded: bool = False

    @property
    def remaining(self) -> list[str]:
        return [node for node in self.nodes if node not in self.tested]

    def save(self, folder: Path) -> None:
        with replacing(folder / FILE, "--folder") as temporary:
            temporary.write_text(json.dumps(asdict(self), indent=1))

    def put_aside(self, folder: Path) -> Path:
        """Moves its files to a folder inside, which is named for its date."""
        stamp = re.sub(r"\W+", "-", self.began.removesuffix(" UTC"))
        aside = folder / f"{stamp}-{self.name.rpartition('-')[2]}"
        aside.mkdir(exist_ok=True)
        jobs = {*self.tested.values(), *(job for own in self.unfinished.values() for job in own)}
        files = [path for job in jobs for path in folder.glob(f"gpumuster-{job}.*")]
        # Its own file goes last, so that a move which was cut short is finished the next time.
        for path in [*files, *folder.glob("fleet.*"), folder / FILE]:
            path.rename(aside / path.name)
        return aside

    @staticmethod
    def load(folder: Path) -> State | None:
        if not (folder / FILE).exists():
            return None
        try:
            return State(**json.loads((folder / FILE).read_text()))
        except (ValueError, TypeError) as error:
            raise SetUpError(
                f"{folder / FILE} is not a sweep's ({error}); give another --folder"
            ) from error
