"""Without topology, names the nodes whose good ports are slow when all of them send at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from gpumuster.checks.facts import Facts
from gpumuster.checks.network.flows import LIMITS, group_of, on_rails, upper_quartile
from gpumuster.checks.outcomes import Outcome, Part, Passed, Symptom

# Of the flows that touch no member, the share that may be slow too.
MOST_UNEXPLAINED = 0.1


def check(facts: Facts) -> Iterator[Outcome]:
    fabric = facts.fabric
    flows = fabric.flows
    flows = flows[flows["across"] & flows["between_good"] & (flows["offered"] > 0)]
    if fabric.switches.shape[1] or flows.empty:
        return
    nodes = fabric.ends["node"]
    # A pair counts as its slower direction.
    ends = flows[["source", "sink"]]
    pairs = (
        flows.assign(
            one=nodes[ends.min(axis=1)].to_numpy(),
            other=nodes[ends.max(axis=1)].to_numpy(),
            share=flows["rate"] / flows["offered"],
        )
        .groupby(["lane", "round", "retest", "one", "other"], as_index=False)["share"]
        .min()
    )
    found: dict[frozenset[str], list[tuple[float, str]]] = defaultdict(list)
    for lane, own in pairs.groupby("lane"):
        usual = upper_quartile(own["share"][~own["retest"]])
        own = own.assign(slow=own["share"] * (1 + LIMITS["uplink"]["warn"]) <= usual)
        if group := _group(own, usual):
            touching = own[own["retest"] & (own["one"].isin(group) | own["other"].isin(group))]
            share = float(touching["share"].median() / usual)
            found[group].append((share, fabric.lanes["rail"][lane]))
    others = set(nodes[flows["sink"].unique()]).difference(*found)
    yield Passed(
        list(map(Part.of_node, others)),
        "what other nodes carry when all send at once",
        among_peers=True,
    )
    # It only warns, since a full leaf of an oversubscribed tree among partly used ones looks alike.
    yield from [
        Symptom(
            group_of(group),
            "warn",
            "slow-uplink",
            f"share a slow path{on_rails(rail for _, rail in rails)}: their ports are good, but "
            f"all at once they carry {min(rails)[0]:.0%} of what other nodes do; look at the "
            "uplinks of their switch",
            1 / max(min(rails)[0], 1e-6) - 1,
            stands_out=True,
        )
        for group, rails in found.items()
    ]


def _group(pairs: pd.DataFrame, usual: float) -> frozenset[str]:
    """The few nodes that the slow pairs touch, if they were slow in their last two retests."""
    meetings = pd.concat([pairs, pairs.rename(columns={"one": "other", "other": "one"})])
    last_two = meetings[meetings["retest"]].sort_values("round").groupby("one").tail(2)
    confirmed = last_two.groupby("one")["slow"].sum() == 2
    cover = _cover(pairs[pairs["slow"]])
    group = frozenset(node for node in cover if confirmed.get(node, False))
    others = pairs[~pairs["one"].isin(group) & ~pairs["other"].isin(group)]
    # A pair that was far less slow than the group's was disturbed, and speaks for no other cause.
    of_group = pairs["share"][pairs["slow"]].drop(others.index, errors="ignore").median()
    unexplained = others["slow"] & (others["share"] < (of_group * usual) ** 0.5)
    is_minority = 1 < len(group) < meetings["one"].nunique() / 2
    return group if is_minority and unexplained.mean() <= MOST_UNEXPLAINED else frozenset()


def _cover(slow: pd.DataFrame) -> list[str]:
    """Takes the node that is in the most pairs, and then the same from the pairs that are left."""
    met = defaultdict(set)
    for round_, one, other in zip(slow["round"], slow["one"], slow["other"], strict=True):
        met[one].add((round_, other))
        met[other].add((round_, one))
    cover = []
    while met and len(met[node := max(met, key=lambda name: len(met[name]))]) > 1:
        cover.append(node)
        for round_, other in met.pop(node):
            met[other].discard((round_, node))
    return cover
