"""What a run shows of each node, for each key of a contract. check has src/health/contract.cpp."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Final

import pandas as pd

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.gpu_links.measured import first_rates
from gpumuster.checks.gpu_links.shortfall import size_text
from gpumuster.checks.soak import soaked_seconds
from gpumuster.machine.collectives import GBIT, RULE, bus_factor

# From this size on, an allreduce is within a few percent of its best rate.
FULL_SIZE = 1 << 30


@dataclass(frozen=True)
class Reading:
    """One for each of the node's parts that has a value of its own."""

    values: tuple[float | str, ...] = ()
    # Why the node cannot meet the clause even if these values do.
    lacking: str = ""
    # Why a value that falls short says nothing against the node. If `least` is given, that holds
    # only for one that is no less than it makes of the wanted value.
    excuse: str = ""
    least: Callable[[float], float] | None = None


Readings = Iterator[tuple[str, Reading]]


def _gpus(facts: Facts) -> pd.DataFrame:
    return facts.run.ranks[facts.run.ranks["gpu_uuid"] != ""]


def _ports(facts: Facts) -> pd.DataFrame:
    """Those for jobs that are up."""
    parts = facts.run.components
    ports = parts[(parts["kind"] == "port") & (parts["used_for"] == "jobs")]
    ports = ports.drop_duplicates(["node", "name"], keep="last")
    down = {
        (each.part.node, each.part.name)
        for each in facts.conditions.observed
        if each.cause in ("port-down", "port-missing")
    }
    is_up = [pair not in down for pair in zip(ports["node"], ports["name"], strict=True)]
    return ports[pd.Series(is_up, ports.index, bool)]


def _of_parts(parts: pd.DataFrame, values: pd.Series[float] | pd.Series[str]) -> Readings:
    of_node: dict[str, set[Any]] = defaultdict(set)
    for node, value in zip(parts["node"], values.fillna(""), strict=True):
        of_node[node].add(value)
    for node, own in of_node.items():
        yield node, Reading(tuple(sorted(own - {""})), "it was not stated" * ("" in own))


def _of_gpus(column: str, facts: Facts) -> Readings:
    gpus = _gpus(facts)
    return _of_parts(gpus, gpus[column].astype(object))


def _gpu_count(facts: Facts) -> Readings:
    run, gpus = facts.run, _gpus(facts)
    # The slices of a GPU share its address.
    cards = gpus["pci_address"].where(gpus["gpu_uuid"].str.startswith("MIG-"), gpus["gpu_uuid"])
    nodes = run.nodes[~run.nodes["status"].isin(["skipped", "lost"])].groupby("node")
    counts = nodes[["gpus_seen", "gpus_expected"]].max()
    counts = counts.assign(
        cards=cards.groupby(gpus["node"]).nunique(),
        ranks=gpus.groupby("node")["gpu_uuid"].nunique(),
        on_bus=gpus.groupby("node")["gpus_in_node"].max(),
    ).fillna(0)
    for node, own in zip(counts.index, text.records(counts), strict=True):
        seen = max(own["gpus_seen"], own["ranks"]) - (own["ranks"] - own["cards"])
        if own["on_bus"] > 0:
            yield node, Reading((own["on_bus"],), "some were hidden" * (seen < own["on_bus"]))
        elif seen > 0 or own["gpus_expected"] > 0:
            # A prolog is shown, and told to expect, only its job's GPUs.
            is_confined = run.attrs.get("command") == "check" and 0 < own["gpus_expected"] <= seen
            yield node, Reading((seen,), excuse="some may have been hidden" * is_confined)


def _port_count(facts: Facts) -> Readings:
    run, counts = facts.run, _ports(facts)["node"].value_counts()
    looked = set(run.components["node"][run.components["kind"] == "port"])
    # Release 1.0.0, other tools and a run that was cut short may not have looked for any.
    if (
        run.complete
        and run.attrs.get("version", "1.0.0") != "1.0.0"
        and not run.ranks["tool"].any()
    ):
        looked |= set(run.ranks["node"])
    for node in looked:
        yield node, Reading((float(counts.get(node, 0)),))


def _port_rates(facts: Facts) -> Readings:
    ports = _ports(facts)
    return _of_parts(ports, (ports["link_rate"].astype(float) / GBIT).round(1).astype(object))


def _firmware(facts: Facts) -> Readings:
    ports = _ports(facts)
    return _of_parts(ports, ports["firmware"])


def _allreduce(facts: Facts) -> Readings:
    cases = facts.run.cases
    is_inside = (cases["collective"] == "allreduce") & (cases["scope"] == "node")
    if not is_inside.any():
        return
    rows = first_rates(facts.run, is_inside)
    rows = rows[(rows["shared"] == 0) & (rows["bytes"] >= RULE["least_mib"] << 20)]
    rows = rows[rows["bytes"] == rows.groupby("node")["bytes"].transform("max")]
    teams = rows.groupby("node").agg(
        rate=("bus_gb_per_s", "min"), size=("bytes", "max"), gpus=("rank", "nunique")
    )
    counts = {node: reading.values[0] for node, reading in _gpu_count(facts)}
    for node, team in zip(teams.index, text.records(teams), strict=True):
        reading = Reading((math.floor(10 * team["rate"]) / 10,))
        if team["gpus"] < float(counts.get(node, 0)):
            reading = Reading(lacking="not all of the node's GPUs took part")
        elif team["size"] < 0.99 * FULL_SIZE:
            moved = team["size"] * bus_factor("allreduce", team["gpus"]) / 1e9
            excuse = f"at {size_text(team['size'])} latency holds it back; run the standard suite"
            reading = Reading(reading.values, excuse=excuse, least=partial(_at_size, moved))
        yield node, reading


def _at_size(gigabytes: float, rate: float) -> float:
    """What becomes of that rate in a shorter message."""
    return float(gigabytes / (gigabytes / rate + 1e-6 * RULE["latency_us"]))


def _soak(facts: Facts) -> Readings:
    """A soak that was too short is the job's doing, and not the node's."""
    ranks = facts.run.ranks
    seconds = soaked_seconds(facts.run).reindex(ranks["rank"], fill_value=0).to_numpy()
    for node, shortest in pd.Series(seconds).groupby(ranks["node"].to_numpy()).min().items():
        if shortest > 0:
            excuse = "the soak was shorter; give a longer --soak"
            yield str(node), Reading((shortest / 3600,), excuse=excuse)


READERS: Final[dict[str, Callable[[Facts], Readings]]] = {
    "gpus": _gpu_count,
    **{key: partial(_of_gpus, key) for key in ("gpu_model", "vbios", "driver", "power_limit_w")},
    "ports": _port_count,
    "port_gbit_s": _port_rates,
    "adapter_firmware": _firmware,
    "allreduce_gb_s": _allreduce,
    "soak_hours": _soak,
}
