"""Names the switch whose uplinks carry less than those of its like.

An oversubscribed switch carries a low share of its load, and one with few of the job's nodes
carries little. Only one that falls short in both ways is slow.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.network.flows import (
    LIKE,
    LIMITS,
    Fabric,
    bits,
    listed,
    on_rails,
    upper_quartile,
    usual_scatter,
)
from gpumuster.checks.outcomes import FLEET, NotChecked, Outcome, Part, Passed, Symptom
from gpumuster.checks.timings import has_gpus

WARN, FAIL = LIMITS["uplink"]["warn"], LIMITS["uplink"]["fail"]
UPLINK = ["lane", "switch", "upward"]
# Of the load in its fullest round, what a round must put on a switch to say anything about it.
FULL = 0.9
# Of that round's load, what must go to partners with room to prove the switch itself the limit.
TO_ROOM = 0.75


def _symptoms(fabric: Fabric, baseline: Fabric | None) -> list[Symptom]:
    symptoms = []
    is_explained = np.zeros(len(fabric.ends), dtype=bool)
    depth = fabric.switches.shape[1]
    for level in reversed(range(depth)):
        own = uplinks(fabric, level, is_explained)
        references = [(own, "those of other switches")]
        if baseline and (same := level + baseline.switches.shape[1] - depth) >= 0:
            references.append((uplinks(baseline, same), "the baseline's"))
        slow = pd.concat([_held_against(own, *reference) for reference in references])
        slow = slow.sort_values("excess", ascending=False, kind="stable").drop_duplicates(UPLINK)
        proven = slow[slow["proofs"] > 1]
        symptoms += [_of_switch(fabric, rows) for _, rows in proven.groupby("switch")]
        # Where all siblings are slow, no round can tell them apart.
        rest = slow[~slow["parent"].isin(proven["parent"]) & (slow["rounds"] > 1)]
        family = ["lane", "parent"]
        siblings = own.groupby(family)["switch"].transform("nunique")[rest.index]
        are_all = rest[rest.groupby(family)["switch"].transform("nunique") == siblings]
        symptoms += [_of_parent(rows) for _, rows in are_all.groupby("parent")]
        is_explained |= np.isin(fabric.switches[:, level], [*proven["switch"], *are_all["switch"]])
    return symptoms


def uplinks(fabric: Fabric, level: int, left_out: Any = None) -> pd.DataFrame:
    """For each `UPLINK` of that level, its best full round: what was `offered`, and the `share` of
    that which arrived. It had so many full `rounds`, and `proofs` against partners with room, and
    `carried` is the most of any round."""
    loads = _loads(fabric, level, left_out)
    rounds = loads.groupby([*UPLINK, "round"], as_index=False).agg(
        carried=("rate", "sum"), offered=("offered", "sum"), parent=("parent", "first")
    )
    most = rounds.groupby(UPLINK)["carried"].transform("max")
    has_room = (most * (1 + WARN / 2) >= rounds["offered"]) | (
        most >= (1 + WARN) * rounds["carried"]
    )
    partners = rounds[["lane", "round"]].assign(
        other=rounds["switch"], upward=~rounds["upward"], has_room=has_room
    )
    loads = loads.merge(partners, on=["lane", "round", "other", "upward"])
    to_room = loads[loads["has_room"]].groupby([*UPLINK, "round"])["offered"].sum()
    rounds = rounds.join(to_room.rename("to_room"), on=[*UPLINK, "round"])

    full = rounds[rounds["offered"] >= FULL * rounds.groupby(UPLINK)["offered"].transform("max")]
    full = full.assign(
        share=full["carried"] / full["offered"], proves=full["to_room"] >= TO_ROOM * full["offered"]
    )
    of_uplink = full.groupby(UPLINK)["proves"]
    full = full.assign(
        rounds=of_uplink.transform("size"), proofs=of_uplink.transform("sum"), carried=most
    )
    best = full.sort_values("share", kind="stable").drop_duplicates(UPLINK, keep="last")
    return best.join(fabric.lanes[["rail", *LIKE]], on="lane")


def _loads(fabric: Fabric, level: int, left_out: Any) -> pd.DataFrame:
    """The flows between siblings of that level, once for each of their two switches."""
    flows = fabric.flows[fabric.flows["across"] & (fabric.flows["offered"] > 0)]
    source, sink = (
        fabric.ends.index.get_indexer(pd.Index(flows[end])) for end in ("source", "sink")
    )
    names = fabric.switches[:, level]
    parents = fabric.switches[:, level - 1] if level else np.full(len(names), "", dtype=object)
    counts = (parents[source] == parents[sink]) & (names[source] != names[sink])
    if left_out is not None:
        counts &= ~left_out[source] & ~left_out[sink]
    source, sink = source[counts], sink[counts]
    flows = flows.loc[counts, ["lane", "round", "rate", "offered"]].assign(parent=parents[sink])
    upward: pd.DataFrame = flows.assign(switch=names[source], other=names[sink], upward=True)
    downward = upward.assign(switch=names[sink], other=names[source], upward=False)
    return pd.concat([upward, downward])


def _held_against(own: pd.DataFrame, others: pd.DataFrame, whose: str) -> pd.DataFrame:
    excess = pd.Series(math.nan, own.index)
    peers_of = dict(list(others[others["carried"] > 0].groupby(LIKE)))
    for key, like in own.groupby(LIKE):
        if (peers := peers_of.get(key)) is None:
            continue
        shares, carried, offered = peers[["share", "carried", "offered"]].to_numpy().T
        least = max(WARN, min(usual_scatter(shares), usual_scatter(carried)))
        doubted = like[like["share"] * (1 + least) <= shares.max()]
        for number, uplink in zip(doubted.index, text.records(doubted), strict=True):
            # Those that were offered no more than it carried say nothing about it.
            tried = offered >= (1 + WARN) * uplink["carried"]
            # In an oversubscribed tree, fuller switches carry a lower share.
            near = tried & (offered <= (1 + WARN) * uplink["offered"])
            usual_share = np.fmax(upper_quartile(shares[tried]), upper_quartile(shares[near]))
            short = min(
                usual_share / max(uplink["share"], 1e-6),
                upper_quartile(carried[tried]) / max(uplink["carried"], 1),
            )
            excess[number] = short - 1 if short - 1 >= least else math.nan
    return own.assign(excess=excess, whose=whose)[excess > 0]


def _rates(uplink: dict[str, Any]) -> str:
    return (
        f"{bits(uplink['carried'])} of the {bits(uplink['offered'])} offered, "
        f"which is {1 / (1 + uplink['excess']):.0%} of what {uplink['whose']} carry"
    )


def _of_switch(fabric: Fabric, rows: pd.DataFrame) -> Symptom:
    (worst,) = text.records(rows.head(1))
    way = "" if rows["upward"].nunique() > 1 else " outward" if worst["upward"] else " inward"
    is_real = worst["transport"] != "mpi" or has_gpus(fabric.run)
    sentence = (
        f"has slow uplinks{on_rails(rows['rail'])}: in the best of {worst['rounds']} rounds they "
        f"carry{way} {_rates(worst)}"
    )
    under = fabric.switches[(fabric.switches == worst["switch"]).any(axis=1), -1]
    if len(leaves := set(under)) == 1 and worst["switch"] not in leaves:
        sentence += f"; the job has only {under[0]} below it, whose uplinks could be the cause too"
    return Symptom(
        Part("switch", worst["switch"], ""),
        "fail" if worst["excess"] >= FAIL and is_real else "warn",
        "slow-uplink",
        sentence,
        worst["excess"],
        stands_out=True,
    )


def _of_parent(rows: pd.DataFrame) -> Symptom:
    (worst,) = text.records(rows.head(1))
    return Symptom(
        Part("switch", worst["parent"], "") if worst["parent"] else FLEET,
        "warn",
        "slow-uplink",
        f"is slow between {listed(rows['switch'])}{on_rails(rows['rail'])}, and the uplinks of "
        f"any of them could be the cause: they carry {_rates(worst)}",
        worst["excess"],
        stands_out=True,
        via=tuple(Part("switch", name, "") for name in rows["switch"].unique()),
    )


def _figures(loaded: pd.DataFrame) -> list[str]:
    share = min(loaded["share"].median(), 1)
    is_thin = 0 < share < 1 / (1 + WARN)
    return [
        f"the uplinks of {listed(loaded['switch'])}: {share:.0%} of what their nodes offer"
        + (f", as in a tree that is oversubscribed {1 / share:.1f}:1" if is_thin else "")
    ]


def check(facts: Facts) -> Iterator[Outcome]:
    fabric = facts.fabric
    if fabric.flows.empty:
        return
    yield from _symptoms(fabric, facts.baseline_fabric)
    depth = fabric.switches.shape[1]
    if not depth and fabric.ends["node"].nunique() > 2:
        yield NotChecked(
            "each switch by itself, since no tree of switches is known; give --topology"
        )
    for level in reversed(range(depth)):
        if len(loaded := uplinks(fabric, level)):
            # The others were the limit in every round, or were slow along with it.
            shown = loaded["switch"][(loaded["proofs"] > 0) | (loaded["share"] * (1 + WARN) >= 1)]
            held = [Part("switch", name, "") for name in shown.unique()]
            yield Passed(
                held,
                "the uplinks of other switches",
                figures=_figures(loaded),
                among_peers=not facts.baseline_fabric,
            )
