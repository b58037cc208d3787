"""The ports and uplinks that carry less than in an earlier run."""

from __future__ import annotations

import pandas as pd

from gpumuster import text
from gpumuster.checks.network.flows import Fabric, bits, listed
from gpumuster.checks.network.switches import WARN, uplinks


def slower_parts(before: Fabric, after: Fabric) -> dict[str, float] | None:
    """A sentence for each, with its change in time. None if the runs have none in common."""
    if before.flows.empty or after.flows.empty:
        return None
    old, new = (fabric.ends[fabric.ends["kind"] == "port"] for fabric in (before, after))
    # A port that now falls back to TCP is slower, and must be paired all the same.
    ports = new.merge(old[old["best"] > 0], on=["node", "name"], suffixes=("", "_before"))
    ports["change"] = ports["best_before"] / ports["best"].clip(lower=1) - 1
    slower = ports[ports["change"] >= ports["warn"]]
    is_whole = slower.groupby("rail")["name"].transform("size") == slower["rail"].map(
        ports.groupby("rail").size()
    )
    changes = {}
    for port in text.records(slower[~is_whole]):
        who = f"{port['node']} {port['name']} carries"
        changes[_of_ports(who, port["best"], port["best_before"])] = port["change"]
    if len(whole := slower[is_whole]):
        who = f"all {len(whole)} ports of {listed(whole['rail'])} carry"
        middle = whole[["best", "best_before", "change"]].median()
        changes[_of_ports(who, middle["best"], middle["best_before"])] = middle["change"]

    switches = _uplinks(after).merge(
        _uplinks(before), on=["switch", "rail", "upward"], suffixes=("", "_before")
    )
    if len(switches):
        changes |= _of_switches(switches)
    return changes if len(ports) or len(switches) else None


def _of_ports(who: str, rate: float, earlier: float) -> str:
    return f"{who} {bits(rate)} in the best round, and {bits(earlier)} before"


def _uplinks(fabric: Fabric) -> pd.DataFrame:
    levels = [uplinks(fabric, level) for level in range(fabric.switches.shape[1])]
    loaded = [level for level in levels if len(level)]
    return pd.concat(loaded) if loaded else pd.DataFrame(columns=["switch", "rail", "upward"])


def _of_switches(switches: pd.DataFrame) -> dict[str, float]:
    # Both, since another job may have more or fewer nodes under a switch.
    ratios = [
        switches[f"{key}_before"] / switches[key].clip(lower=1e-6) for key in ("share", "carried")
    ]
    switches = switches.assign(change=pd.concat(ratios, axis=1).min(axis=1) - 1)
    slower = switches[switches["change"] >= WARN]
    if (slower["proofs"] > 1).any():
        slower = slower[slower["proofs"] > 1]
    worst = slower.sort_values("change").drop_duplicates("switch", keep="last")
    return {
        f"the uplinks of {row['switch']} carry {bits(row['carried'])} in the best round, "
        f"and {bits(row['carried_before'])} before": row["change"]
        for row in text.records(worst)
    }
