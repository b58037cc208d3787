"""What the commands need of a batch scheduler. Its commands are printed, and never run."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Final, Protocol

from gpumuster import text

LONGEST_REASON = 120


class Scheduler(Protocol):
    def drain_lines(self, reasons: Mapping[str, str]) -> list[str]:
        """The commands that take those nodes out of service, each for its reason."""

    def job_command(self, node: str, nodes: int, options: Sequence[str]) -> list[str]:
        """One that tests that node, among so many, and waits for the job's end."""


class Slurm:
    def drain_lines(self, reasons: Mapping[str, str]) -> list[str]:
        """A line for each reason. A node whose name Slurm could misread is in none."""
        nodes = defaultdict(list)
        for node in filter(text.is_host_name, reasons):
            # A port's name comes from the file.
            reason = re.sub(r"[^\w ().,:-]", "?", reasons[node], flags=re.ASCII)
            nodes[f"gpumuster: {reason}"[:LONGEST_REASON]].append(node)
        return [
            f"scontrol update NodeName={shlex.quote(text.host_list(names))} State=DRAIN "
            f"Reason={shlex.quote(reason)}"
            for reason, names in nodes.items()
        ]

    def job_command(self, node: str, nodes: int, options: Sequence[str]) -> list[str]:
        size = [f"--nodes={nodes}"] if nodes > 1 else []
        return ["sbatch", "--wait", f"--nodelist={node}", *size, "jobs/gpumuster.sbatch", *options]


SCHEDULER: Final[Scheduler] = Slurm()
