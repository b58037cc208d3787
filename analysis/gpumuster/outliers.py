"""The rule that tells a slow GPU from its like. docs/verdict.md explains it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumuster.results import Floats, InputError

FEWEST_PEERS = 3
STANDS_OUT = 3.5  # Robust standard deviations.
FALSE_FAILS_A_FLEET = 0.005
FALSE_WARNINGS_A_FLEET = 1.0
SHORTEST_STEADY_SECONDS = 100e-6
# A core that has just woken, or a call that misses the cache, adds a few microseconds.
SMALLEST_DELAY_SECONDS = 10e-6

# From best to worst.
VERDICTS = ["pass", "inconclusive", "warn", "fail"]


@dataclass(frozen=True)
class Limits:
    """How much longer than its like a GPU may take, as a share."""

    warn: float = 0.035
    fail: float = 0.07

    def __post_init__(self) -> None:
        if not 0 < self.warn <= self.fail:
            raise InputError(
                "the limit to warn at must be above 0, and no higher than the one to fail at"
            )


NOISY_LIMITS = Limits(warn=1.0, fail=math.inf)


def outside_interval(counts: int | NDArray[np.int64]) -> NDArray[np.int64]:
    """How many of that many sorted values lie below their median's 95% interval, or above it."""
    return np.asarray(np.maximum(0, counts / 2 - 0.98 * np.sqrt(counts) - 0.5), dtype=np.int64)


def centre_and_spread(logs: Floats) -> tuple[float, float]:
    """Of the healthy majority. Many slow GPUs would drag a plain median and MAD towards them."""
    centre = float(np.median(logs))
    spread = 1.4826 * float(np.median(np.abs(logs - centre)))
    if len(logs) >= 8:
        spread = min(spread, 1.4826 * (centre - float(np.quantile(logs, 0.25))))
        for _ in range(3):
            near = logs[np.abs(logs - centre) <= 3 * spread + 1e-3]
            centre = float(np.median(near))
            spread = 1.4826 * float(np.median(np.abs(near - centre)))
    return centre, max(spread, 1e-4)


def assess(
    peers: pd.DataFrame, samples: Callable[[], Floats], limits: Limits | None, tests: int
) -> pd.DataFrame:
    """Judges the rows of one case on one model, in a fleet with `tests` such rows in all.

    `peers` has `median`, `median_low`, `sample_count` and `retest`, which may be missing.
    `samples` gives their samples, row after row, and is called only if some row looks slow.
    With no `limits`, or times of microseconds, the case is noisy and can only warn.
    The result has `verdict`, `typical`, and `excess`: how much longer the row took, as a share.
    """
    medians = peers["median"].to_numpy()
    centre, spread = centre_and_spread(np.log(medians))
    steady = limits is not None and math.exp(centre) >= SHORTEST_STEADY_SECONDS
    limits = limits if limits and steady else NOISY_LIMITS
    retests = peers["retest"].to_numpy()
    excess = np.log(np.fmin(medians, retests)) - centre
    levels = np.zeros(len(peers), dtype=int)
    # The GPU's own interval must clear its peers, or it is erratic rather than slow.
    clear = ~(peers["median_low"].to_numpy() < math.exp(centre) * (1 + limits.warn / 2))
    least = limits.warn if steady else max(limits.warn, SMALLEST_DELAY_SECONDS / math.exp(centre))
    slow = np.flatnonzero((excess >= math.log1p(least) - 1e-9) & clear)
    grave = excess[slow] >= math.log1p(limits.fail) - 1e-9
    apart = excess[slow] >= STANDS_OUT * spread

    if len(peers) < FEWEST_PEERS:
        levels[:] = VERDICTS.index("inconclusive")
    elif (grave | apart).any():
        counts = peers["sample_count"].to_numpy()
        log_chance = _log_chance_of_noise(
            excess[slow], counts[slow], _residuals(samples(), medians, counts)
        )
        log_chance *= np.where(np.isnan(retests[slow]), 1, 2)
        # One or two samples say nothing about their own noise. Then only the fleet can: if many
        # GPUs stand out on the fast side too, single samples are not to be trusted.
        few = counts[slow] < 3
        wild = np.sum(excess < -max(STANDS_OUT * spread, limits.warn)) >= max(
            10, 0.003 * len(peers)
        )
        likely = few | (log_chance < math.log(min(0.01, FALSE_WARNINGS_A_FLEET / tests)))
        sure = np.where(few, not wild, log_chance < math.log(FALSE_FAILS_A_FLEET / tests))
        levels[slow] = np.select([grave & apart & sure, apart & likely, grave & sure], [3, 2, 1], 0)
    verdicts = pd.Categorical.from_codes(levels, dtype=pd.CategoricalDtype(VERDICTS, ordered=True))
    return pd.DataFrame(
        {
            "verdict": verdicts,
            "excess": np.expm1(excess),
            "typical": math.exp(centre),
            "steady": steady,
            "compared": len(peers) >= FEWEST_PEERS,
        },
        peers.index,
    )


def _residuals(samples: Floats, medians: Floats, counts: Floats) -> Floats:
    """Every sample against its own GPU's median, sorted. A sample that is the median tells
    nothing."""
    ratios = samples / np.repeat(medians, counts.astype(int))
    residuals = np.sort(np.log(ratios[ratios > 0]))
    first_zero, past_zero = (
        np.searchsorted(residuals, 0, "left"),
        np.searchsorted(residuals, 0, "right"),
    )
    return np.delete(residuals, slice(first_zero, min(past_zero, first_zero + np.sum(counts % 2))))


def _log_chance_of_noise(excess: Floats, counts: Floats, residuals: Floats) -> Floats:
    """That half of a healthy GPU's samples, and so its median, lie this far out.

    The chance for one sample is counted among the whole fleet's. Where too few lie that far out
    to count, it is at least that of a Student's t with five degrees of freedom.
    """
    if len(residuals) == 0:
        return np.full(len(excess), -math.inf)
    beyond = len(residuals) - np.searchsorted(residuals, excess)
    angle = np.arctan2(excess, math.sqrt(5) * np.median(np.abs(residuals)) / 0.727)
    tail = 0.5 - (angle + np.sin(angle) * np.cos(angle) * (1 + 2 / 3 * np.cos(angle) ** 2)) / np.pi
    one = np.clip(np.maximum(beyond / len(residuals), np.where(beyond < 20, tail, 0)), 1e-15, 0.499)

    # The binomial tail, bounded by its first term and a geometric series.
    half = np.ceil(counts / 2)
    rest = counts - half
    log_factorial = np.vectorize(lambda n: math.lgamma(n + 1))
    log_ways = log_factorial(counts) - log_factorial(half) - log_factorial(rest)
    next_term = rest * one / ((half + 1) * (1 - one))
    return np.asarray(log_ways + half * np.log(one) + rest * np.log1p(-one) - np.log1p(-next_term))


def worst_of_each(assessed: pd.DataFrame, key: str) -> pd.DataFrame:
    """The row that decides each GPU. One case with too few peers does not undo the others."""
    counted = assessed[assessed["compared"] | ~assessed.groupby(key)["compared"].transform("any")]
    return counted.sort_values(["verdict", "steady", "excess"]).drop_duplicates(key, keep="last")
