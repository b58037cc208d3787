"""What the healthy ones among like parts take. src/health/peers.cpp has the same rule."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from gpumuster.file.results import Floats, InputError
from gpumuster.machine.rules import RULES

PEERS = RULES["peers"]


@dataclass(frozen=True)
class Limits:
    """How much longer than its like a GPU may take, as a share."""

    warn: float = RULES["resources"]["compute"]["warn"]
    fail: float = RULES["resources"]["compute"]["fail"]

    def __post_init__(self) -> None:
        if not 0 < self.warn <= self.fail:
            raise InputError(
                "the limit to warn at must be above 0, and no higher than the one to fail at"
            )


NOISY_LIMITS = Limits(warn=RULES["latencies"]["warn"], fail=math.inf)


def limits_for(resource: str, asked: Limits) -> Limits:
    """The user's limits are for a GPU's own work. Links differ by more, and keep their margin."""
    if resource in ("compute", "memory"):
        return asked
    rule = RULES["resources"][resource]
    return Limits(max(asked.warn, rule["warn"]), max(asked.fail, rule["fail"]))


@dataclass(frozen=True)
class Reference:
    # The logarithm of the healthy time, and its robust standard deviation.
    centre: float
    spread: float
    # Wider than asked for where the reference is a single GPU, which may be a lucky chip.
    limits: Limits


def centre_and_spread(logs: Floats) -> tuple[float, float]:
    """Of the majority. Many slow GPUs would drag a plain median and MAD towards them."""
    centre = float(np.median(logs))
    spread = 1.4826 * float(np.median(np.abs(logs - centre)))
    if len(logs) >= PEERS["many"]:
        spread = min(spread, 1.4826 * (centre - float(np.quantile(logs, 0.25))))
        for _ in range(3):
            near = logs[np.abs(logs - centre) <= 3 * spread + 1e-3]
            centre = float(np.median(near))
            spread = 1.4826 * float(np.median(np.abs(near - centre)))
    return centre, max(spread, 1e-4)


def _faster_group(logs: Floats, limits: Limits) -> int:
    """The size of the fastest group that stands apart from the rest, or 0. `logs` ascends."""
    # In a large fleet the tails of two groups touch.
    tail = len(logs) // 20
    sizes = np.arange(tail + 1, len(logs) // 2 + 1)
    shares = sizes / len(logs)
    credible = (shares >= PEERS["faster_share"]) | (
        (sizes >= PEERS["faster_group"]) & (shares >= PEERS["faster_group_share"])
    )

    def median_from(start: int | np.typing.NDArray[np.int64]) -> Floats:
        return (logs[start + (sizes - 1) // 2] + logs[start + sizes // 2]) / 2

    least = limits.fail + np.where(sizes == 1, PEERS["chip_spread"], 0)
    apart = (logs[sizes + tail] - logs[sizes - 1 - tail] >= math.log1p(limits.warn)) & (
        median_from(sizes) - median_from(0) >= np.log1p(least)
    )
    return int(next(iter(sizes[credible & apart]), 0))


def reference_of(times: Floats, limits: Limits) -> Reference:
    """The majority's, unless enough parts are clearly faster: then those are the healthy ones."""
    logs = np.sort(np.log(times))
    faster = _faster_group(logs, limits)
    healthy = logs[: faster or len(logs)]
    centre, spread = centre_and_spread(healthy)
    if faster or len(logs) < PEERS["many"]:
        # A handful of times says little about the spread, which must neither excuse a slow GPU
        # nor accuse an ordinary one.
        spread = max(spread, PEERS["least_spread_of_few"])
        spread = min(spread, math.log1p(limits.fail) / PEERS["stands_out"])
    allowance = PEERS["chip_spread"] if len(healthy) == 1 else 0
    return Reference(centre, spread, Limits(limits.warn + allowance, limits.fail + allowance))
