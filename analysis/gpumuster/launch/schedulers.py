"""What the commands need of a batch scheduler. Its commands are printed, and never run."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Final, Protocol

from gpumuster import text
from gpumuster.launch.time_limit import time_options

LONGEST_REASON = 120


class Scheduler(Protocol):
    def drain_lines(self, reasons: Mapping[str, str]) -> list[str]:
        """The commands that take those nodes out of service, each for its reason."""

    def job_command(self, nodes: Sequence[str], count: int, options: Sequence[str]) -> list[str]:
        """One that tests the first of those nodes, among so many, and waits for the job's end."""


def _by_reason(reasons: Mapping[str, str]) -> dict[str, list[str]]:
    """A node whose name a scheduler could misread is under none."""
    nodes = defaultdict(list)
    for node in filter(text.is_host_name, reasons):
        # A port's name comes from the file.
        reason = re.sub(r"[^\w ().,:-]", "?", reasons[node], flags=re.ASCII)
        nodes[f"gpumuster: {reason}"[:LONGEST_REASON]].append(node)
    return nodes


class Slurm:
    def drain_lines(self, reasons: Mapping[str, str]) -> list[str]:
        return [
            f"scontrol update NodeName={shlex.quote(text.host_list(names))} State=DRAIN "
            f"Reason={shlex.quote(reason)}"
            for reason, names in _by_reason(reasons).items()
        ]

    def job_command(self, nodes: Sequence[str], count: int, options: Sequence[str]) -> list[str]:
        size = [f"--nodes={count}"] if count > 1 else []
        return [
            "sbatch",
            "--wait",
            f"--nodelist={nodes[0]}",
            *size,
            *time_options(options),
            "jobs/gpumuster.sbatch",
            *options,
        ]


class Kubernetes:
    def drain_lines(self, reasons: Mapping[str, str]) -> list[str]:
        """As Slurm's drain does, `cordon` lets running jobs end, which `kubectl drain` does not."""
        return [
            shlex.join(["kubectl", *words])
            for reason, names in _by_reason(reasons).items()
            for words in (
                ["cordon", *names],
                ["annotate", "node", *names, "--overwrite", f"gpumuster/reason={reason}"],
            )
        ]

    def job_command(self, nodes: Sequence[str], count: int, options: Sequence[str]) -> list[str]:
        """By ssh, since a cordoned node takes no pod, and whoever repairs it has no cluster."""
        return ["gpumuster-job", f"--hosts={','.join(nodes[:count])}", *options]


SCHEDULERS: Final[Mapping[str, Scheduler]] = {"slurm": Slurm(), "kubernetes": Kubernetes()}
