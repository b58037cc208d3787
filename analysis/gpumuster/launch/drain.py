"""The commands that take nodes out of service. They are printed, and never run."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping

from gpumuster import text

LONGEST_REASON = 120


def slurm_drain_lines(reasons: Mapping[str, str]) -> list[str]:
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
