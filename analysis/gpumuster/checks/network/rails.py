"""Holds a whole rail against its trained rate, against like rails, and against a baseline."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.network.flows import LIKE, Fabric, bits, group_of, listed, on_rails, parts_at
from gpumuster.checks.outcomes import FLEET, Outcome, Passed, Symptom
from gpumuster.machine.rules import RULES

RULE = RULES["fabric"]


@dataclass(frozen=True)
class _Shortfall:
    fails: bool
    excess: float
    rail: str
    words: str


def expected_rate(lane: dict[str, Any], ends: pd.DataFrame) -> tuple[float, str]:
    """What the hardware allows, and the words for it. 0 where that is not known."""
    bounds = [(lane["usual_rate"], "that they have trained at")]
    if pcie_rate := ends["usual_pcie_rate"].max():
        bounds.append((pcie_rate, "that their PCIe links carry"))
    if lane["transport"] != "rdma":
        bounds.append((RULE["tcp_stream_gbit_per_s"] * 1e9 / 8, "that one TCP stream should reach"))
    return min(bounds)


def _symptoms(fabric: Fabric, baseline: Fabric | None) -> list[Symptom]:
    """One for all rails, since what slows every port of one seldom spares the next."""
    lanes = fabric.lanes[fabric.lanes["transport"] != "mpi"]
    found = [
        shortfall
        for lane in text.records(lanes.reset_index())
        for shortfall in _shortfalls(fabric, lane, baseline)
    ]
    if not found:
        return []
    worst = max(found, key=lambda shortfall: (shortfall.fails, shortfall.excess))
    rails = {shortfall.rail for shortfall in found}
    nodes = set(fabric.ends["node"][fabric.ends["rail"].isin(rails)])
    excess = worst.excess if worst.excess < math.inf else math.nan
    verdict = "fail" if worst.fails else "warn"
    if len(nodes) == 2:
        sentence = (
            f"are slow with each other{on_rails(rails)}, and a third node would tell which is at "
            f"fault; their ports {worst.words}"
        )
        cause = RULES["resources"]["network"]["cause"]
        return [Symptom(group_of(nodes), "warn", cause, sentence, excess, stands_out=True)]
    sentence = f"is slow{on_rails(rails)} on all {len(nodes)} nodes: the ports {worst.words}"
    via = tuple(parts_at(fabric.ends[fabric.ends["rail"].isin(rails)]))
    return [Symptom(FLEET, verdict, "slow-fabric", sentence, excess, stands_out=True, via=via)]


def _shortfalls(
    fabric: Fabric, lane: dict[str, Any], baseline: Fabric | None
) -> Iterator[_Shortfall]:
    rate = lane["healthy"] if lane["healthy"] > 0 else 0

    def short_of(reference: float, words: str, warn: float, fail: float) -> Iterator[_Shortfall]:
        if rate < warn * reference:
            yield _Shortfall(
                rate < fail * reference,
                reference / rate - 1 if rate else math.inf,
                lane["rail"],
                f"carry {bits(rate)}, {rate / reference:.0%} of the {bits(reference)} {words}",
            )

    # A rail that carries nothing may be one that no library can drive, unless its like do carry.
    if rate:
        # An EFA does not train, and a small instance may allow less than the rate that it states.
        floors = RULE["floors"].get(lane["link_layer"], RULE["floors"][lane["transport"]])
        ends = fabric.ends[fabric.ends["lane"] == lane["lane"]]
        yield from short_of(*expected_rate(lane, ends), floors["warn"], floors["fail"])
    shares = 1 / (1 + lane["warn"]), 1 / (1 + lane["fail"])
    # Without a trained rate, a slower rail may be a network for something else.
    if lane["usual_rate"]:
        like = _sharing(fabric.lanes, lane, LIKE)
        yield from short_of(like["healthy"].max(), "of other rails of that kind", shares[0], 0)
    if baseline and len(earlier := lanes_like(baseline, lane)):
        yield from short_of(earlier["healthy"].median(), "of the baseline's", *shares)


def lanes_like(other: Fabric, lane: dict[str, Any]) -> pd.DataFrame:
    """Another run's rail of that name, or else its like rails."""
    named = _sharing(other.lanes, lane, ["transport", "link_layer", "rail"])
    return named if len(named) else _sharing(other.lanes, lane, LIKE)


def _sharing(lanes: pd.DataFrame, lane: dict[str, Any], columns: list[str]) -> pd.DataFrame:
    return lanes[(lanes[columns] == [lane[column] for column in columns]).all(axis=1)]


def _figures(fabric: Fabric) -> list[str]:
    lines = []
    for _, like in fabric.ends[fabric.ends["best"] > 0].groupby([*LIKE, "path"]):
        (first,) = text.records(like.head(1))
        rate = like["best"].median()
        who = f"{len(like)} nodes through MPI"
        if first["kind"] == "port":
            who = f"{len(like)} {first['link_layer']} ports of {listed(like['rail'])}"
            who += f" ({first['path']})"
        expected, words = expected_rate(first, like)
        held = f", {rate / expected:.0%} of the {bits(expected)} {words}" if expected else ""
        lines.append(f"{who}: {bits(rate)}{held}")
    return lines


def check(facts: Facts) -> Iterator[Outcome]:
    fabric = facts.fabric
    if fabric.flows.empty:
        return
    symptoms = _symptoms(fabric, facts.baseline_fabric)
    yield from symptoms
    ends = fabric.ends
    has_floor = (ends["transport"] != "mpi") & (ends["usual_rate"] > 0) & (ends["healthy"] > 0)
    held = [] if symptoms else parts_at(ends[has_floor])
    yield Passed(held, "the rate that its rail has trained at", figures=_figures(fabric))
    if (baseline := facts.baseline_fabric) and not symptoms:
        lanes = text.records(fabric.lanes[fabric.lanes["transport"] != "mpi"].reset_index())
        known = [lane["lane"] for lane in lanes if len(lanes_like(baseline, lane))]
        yield Passed(parts_at(ends[ends["lane"].isin(known)]), "the baseline's rails")
