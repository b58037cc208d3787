"""Tells a port that is slow from one that only had bad luck while the hosts were busy."""

from __future__ import annotations

import pandas as pd

# A port that reaches this share of its best rate in three streams of four is steady.
STEADY = 0.95


def is_within_noise(flows: pd.DataFrame, ends: pd.DataFrame) -> pd.Series[bool]:
    """For each end, whether it is `slow` by no more than this job's rates wander anyway.

    A bad cable repeats its low rate, and an erratic port leaves the good pairs steady. So it is
    noise only if the end's own streams wander, and those between good ends wander far enough.
    """
    # Loaded uplinks and hosts that drive all their ports at once lower a rate for a reason.
    flows = flows[flows["alone"] & ~flows["across"] & (flows["rate"] > 0)]
    slow = ends[ends["slow"] & (ends["best"] > 0)]
    of_own_best = flows["rate"] / flows["offered"]
    own = _lower_quartile(
        pd.concat([of_own_best, of_own_best]), pd.concat([flows["source"], flows["sink"]])
    ).reindex(slow.index)
    good = flows[flows["between_good"]]
    of_healthy = good["rate"] / ends["healthy"][good["sink"]].to_numpy()
    others = slow["job"].map(_lower_quartile(of_healthy, good["job"]))
    wanders = own < STEADY
    # One meeting of two good ends can be luck, and does not outweigh several ends that wander.
    is_outweighed = (slow["job"].map(good["job"].value_counts()) <= 2) & (
        wanders.groupby(slow["job"]).transform("sum") > 1
    )
    kept = others.mask(is_outweighed).fillna(own)
    # Squared, since the healthy rate comes from lucky rounds and this end had unlucky ones.
    is_noise = wanders & (slow["best"] >= kept**2 * slow["healthy"])
    return is_noise.reindex(ends.index, fill_value=False)


def _lower_quartile(values: pd.Series[float], groups: pd.Series[int]) -> pd.Series[float]:
    return values.groupby(groups.to_numpy()).quantile(0.25, interpolation="lower")
