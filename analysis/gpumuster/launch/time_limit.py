"""The time that a job needs for its soak."""

from __future__ import annotations

import math
from collections.abc import Sequence

from gpumuster.launch.job.launcher import value_of

# What jobs/gpumuster.sbatch gives a job without a soak.
MINUTES_WITHOUT_A_SOAK = 20


def time_options(arguments: Sequence[str]) -> list[str]:
    """For sbatch, given the arguments of `gpumuster run`. That is left to refuse a wrong length."""
    try:
        minutes = math.ceil(float(value_of(list(arguments), "--soak") or "") / 60)
    except (ValueError, OverflowError):
        return []
    hours, minutes = divmod(max(minutes, 0) + MINUTES_WITHOUT_A_SOAK, 60)
    return [f"--time={hours}:{minutes:02}:00"]
