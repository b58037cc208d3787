"""The rule that tells a slow GPU from its like. It is flagged only if all of these hold:

1. It matters: its median is over the limit, in the better of two attempts.
2. It stands out, by 3.5 robust standard deviations from the other GPUs.
3. Its own samples agree: the low end of its median's 95% interval is above the healthy time by half
   the warning limit.
4. Noise cannot explain it. All GPUs' samples give the chance that a healthy median lies that far
   out, which is multiplied by the number of comparisons, so a larger fleet needs stronger proof.
   With one or two samples each, nothing fails if many GPUs stand out on the fast side too.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumuster.checks.peers import NOISY_LIMITS, PEERS, Limits, reference_of
from gpumuster.file.columns import Columns, frame_of
from gpumuster.file.results import Floats
from gpumuster.machine.rules import RULES

__all__ = ["FEWEST_PEERS", "VERDICTS", "Limits", "assess", "outside_interval", "worst_of_each"]

FEWEST_PEERS = 3
FALSE_FAILS_A_FLEET = 0.005
FALSE_WARNINGS_A_FLEET = 1.0

# From best to worst.
VERDICTS = ["pass", "inconclusive", "warn", "fail"]
VERDICT_TYPE = pd.CategoricalDtype(VERDICTS, ordered=True)
# More samples than this say no more about a fleet's noise.
MOST_RESIDUALS = 1 << 22


def outside_interval(counts: int | NDArray[np.int64]) -> NDArray[np.int64]:
    """How many of that many sorted values lie below their median's 95% interval, or above it."""
    return np.asarray(np.maximum(0, counts / 2 - 0.98 * np.sqrt(counts) - 0.5), dtype=np.int64)


def assess(
    peers: Columns,
    samples: Callable[[pd.DataFrame], Floats],
    limits: Limits | None,
    tests: int,
    fewest_peers: int = FEWEST_PEERS,
    standard: Floats | None = None,
) -> Columns:
    """Judges the rows of one case on one model, in a fleet with `tests` such rows in all.

    `peers` has `median`, `median_low`, `sample_count` and `retest`, which may be missing, and may
    have the `least_delay` that counts in a noisy case. They are held against the times in
    `standard`, or else against each other.
    `samples` gives the samples of some of them, row after row. It is called only if some row
    looks slow.
    With no `limits`, or times of microseconds, the case is noisy and can only warn.
    The result has `verdict`, as a place in `VERDICTS`, `typical`, `excess`: how much longer the row
    took, as a share, and the excess that it `fails_from`.
    These are plain arrays, since a run has hundreds of small groups.
    """
    medians = peers["median"]
    count = len(medians)
    others = medians if standard is None else standard
    compared = standard is not None or count >= fewest_peers
    steady = limits is not None and np.median(others) >= PEERS["shortest_steady_seconds"]
    reference = reference_of(others, limits if limits and steady else NOISY_LIMITS)
    centre, spread, limits = reference.centre, reference.spread, reference.limits
    retests = peers["retest"]
    excess = np.log(np.fmin(medians, retests)) - centre
    levels = np.zeros(count, dtype=np.int8)
    # The GPU's own interval must clear its peers, or it is erratic rather than slow.
    clear = ~(peers["median_low"] < math.exp(centre) * (1 + limits.warn / 2))
    delay = peers.get("least_delay", RULES["latencies"]["least_delay_seconds"])
    least = np.maximum(limits.warn, 0 if steady else np.asarray(delay) / math.exp(centre))
    slow = np.flatnonzero((excess >= np.log1p(least) - 1e-9) & clear)
    grave = excess[slow] >= math.log1p(limits.fail) - 1e-9
    apart = excess[slow] >= PEERS["stands_out"] * spread

    if not compared:
        levels[:] = VERDICTS.index("inconclusive")
    elif (grave | apart).any():
        counts = peers["sample_count"]
        # Neighbours' samples lie together in the file, so they are taken in blocks.
        blocks = np.arange(count) // max(128, count // 12)
        some = blocks % (1 + int(counts.sum()) // MOST_RESIDUALS) == 0
        residuals = _residuals(samples(frame_of(peers)[some]), medians[some], counts[some])
        log_chance = _log_chance_of_noise(excess[slow], counts[slow], residuals)
        log_chance *= np.where(np.isnan(retests[slow]), 1, 2)
        # One or two samples say nothing about their own noise. Then only the fleet can: if many
        # GPUs stand out on the fast side too, single samples are not to be trusted.
        few = counts[slow] < 3
        wild = np.sum(excess < -max(PEERS["stands_out"] * spread, limits.warn)) >= max(
            10, 0.003 * count
        )
        likely = few | (log_chance < math.log(min(0.01, FALSE_WARNINGS_A_FLEET / tests)))
        sure = np.where(few, not wild, log_chance < math.log(FALSE_FAILS_A_FLEET / tests))
        levels[slow] = np.select(
            [grave & apart & sure, (apart & likely) | (grave & sure)],
            [VERDICTS.index("fail"), VERDICTS.index("warn")],
        )
    return {
        "verdict": levels,
        "excess": np.expm1(excess),
        "typical": np.full(count, math.exp(centre)),
        "fails_from": np.full(count, max(limits.fail, math.expm1(PEERS["stands_out"] * spread))),
        "steady": np.full(count, bool(steady)),
        "compared": np.full(count, compared),
    }


def _residuals(samples: Floats, medians: Floats, counts: Floats) -> Floats:
    """Every sample against its own GPU's median, sorted. A sample that is the median tells
    nothing."""
    # In place, since a large fleet has millions.
    ratios = np.repeat(np.asarray(medians, float), counts.astype(int))
    np.divide(samples, ratios, out=ratios)
    del samples
    ratios.sort()
    residuals = ratios[np.searchsorted(ratios, 0, "right") : np.searchsorted(ratios, np.nan)]
    np.log(residuals, out=residuals)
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


def worst_of_each(
    assessed: pd.DataFrame, key: str, among: NDArray[np.bool_] | None = None
) -> pd.DataFrame:
    """The row that decides each GPU. One case with too few peers does not undo the others."""
    verdicts = assessed["verdict"].astype(VERDICT_TYPE).cat.codes.to_numpy()
    compared, steady = (assessed[flag].to_numpy(np.int8) for flag in ("compared", "steady"))
    rows = np.arange(len(assessed)) if among is None else np.flatnonzero(among)
    # Only the few rows that can decide are sorted, since a large run has millions.
    for measure in (8 * compared + 2 * verdicts + steady, assessed["excess"].to_numpy(float)):
        own = pd.Series(measure[rows]).fillna(math.inf)
        rows = rows[own == own.groupby(assessed[key].to_numpy()[rows], sort=False).transform("max")]
    worst = assessed.iloc[rows].sort_values(["verdict", "steady", "excess"])
    return worst.drop_duplicates(key, keep="last")
